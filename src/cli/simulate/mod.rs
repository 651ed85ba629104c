//! `rollcage simulate`.

mod model;
mod table;
mod task;
mod traffic;

use std::ops::Range;
use std::path::{Path, PathBuf};

use miette::{Result, bail, miette};
use rollcage_driving::OpenRoad;
use rollcage_envs::Terms;
use rollcage_kernels::Device;
use serde_json::{Value, json};

use self::table::Table;
use super::drive::{self, Plan};
use super::rows::{self, Rows};
use super::shards::{self, Shard};
use super::{Options, Outcome, inspect, warn};
use crate::files::refuse_to_replace;
use crate::report::figure;
use crate::scenario::{Subject, open_road};

/// How many steps may pass before a fault is looked for, when no row is written.
const PATIENCE: u64 = 100;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// An MJCF, URDF or xacro file, a scenario file, a shipped model's or scenario's name, or a road map to run traffic on
    #[arg(value_name = "MODEL|SCENARIO|MAP")]
    subject: PathBuf,
    /// Physics steps of a model, or control steps of a scenario or a map [default: the rows of --controls, one episode, or 6000]
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=1 << 31))]
    steps: Option<u64>,
    /// How many worlds. With several, each row starts with its world's number
    #[arg(long, value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u64).range(1..))]
    worlds: u64,
    /// Where to write a row after each step: as Parquet if the name ends in .parquet, and else as CSV
    #[arg(long, value_name = "FILE")]
    out: Option<PathBuf>,
    #[command(flatten)]
    pub(super) shards: shards::Arguments,
    #[command(flatten)]
    drive: drive::Arguments,
}

enum Simulated {
    Robot(Subject),
    /// With its counts of cars and pedestrians.
    Map(Box<(OpenRoad, [usize; 2])>),
}

pub(super) fn run(arguments: &Arguments, options: &Options, terms: &Terms) -> Result<Outcome> {
    let (path, overrides) = (&arguments.subject, options.assignments());
    let subject = match inspect::map::is_named(path) {
        true => Simulated::Map(open_road(path, &overrides)?.into()),
        false => Simulated::Robot(options.subject(path, terms)?),
    };
    let (device, seed) = (options.asked_devices()?.worlds, options.seed.unwrap_or(0));
    let all = arguments.worlds as usize;
    if let Simulated::Map(map) = &subject {
        map.0.warnings().iter().for_each(warn);
    }
    let simulate = |worlds: Range<usize>, rows: Option<&mut Rows<'_>>| {
        let table = Table { rows, worlds, all, agents: 1 };
        match &subject {
            Simulated::Robot(Subject::Model(setup)) => model::run(setup, arguments, &device, seed, table),
            Simulated::Robot(Subject::Scenario(scenario)) => {
                task::run(scenario, arguments, &device, seed, table)
            }
            Simulated::Map(map) => traffic::run(map, arguments, &device, seed, table),
        }
    };
    let Some(out) = &arguments.out else {
        if options.place.ranks.count() > 1 {
            bail!("ranks need --out, beside which they put their shards");
        }
        return Ok(outcome(simulate(0..all, None)?, arguments, &device));
    };
    let mut inputs = if let Simulated::Robot(subject) = &subject {
        [&subject.files(), subject.written_in()].concat()
    } else {
        Vec::new()
    };
    inputs.extend([&arguments.subject].into_iter().chain(&arguments.drive.controls).cloned());
    refuse_to_replace(out, inputs.iter())?;
    let job = || {
        let (name, files) = (path.file_name().map(|name| name.to_string_lossy()), shards::checksums(&inputs));
        json!({ "subject": name, "files": files, "set": overrides, "flags": arguments.drive, "steps": arguments.steps, "seed": seed })
    };
    let Some(shards) = arguments.shards.open(out, (all, "worlds"), job, options)? else {
        return Ok(outcome(rows::write(out, |rows| simulate(0..all, Some(rows)))?, arguments, &device));
    };
    let work =
        |shard: &Shard| rows::write(&shard.path, |rows| simulate(shard.items.clone(), Some(rows))).map(Some);
    shards.run(".parquet", work, |all, results| {
        let mut outcome = outcome(merge(out, all, results)?, arguments, &device);
        outcome.text += "\nIts rows go by shard first, and then by step.";
        Ok(outcome)
    })
}

/// Writes the shards' rows one shard after another, and returns the result of them all.
fn merge(out: &Path, shards: &[Shard], results: &[Value]) -> Result<Value> {
    let paths: Vec<PathBuf> = shards.iter().map(|shard| shard.path.clone()).collect();
    rows::write(out, |rows| {
        rows::read(&paths, |(names, integers), row| match row {
            None => rows.header(names, integers),
            Some(row) => rows.push(row),
        })
    })?;
    let mut whole = results[0].clone();
    for key in ["episodes", "successes"].into_iter().filter(|key| results[0][key].is_u64()) {
        whole[key] = results.iter().filter_map(|result| result[key].as_u64()).sum::<u64>().into();
    }
    if whole["traffic"].is_object() {
        whole["traffic"] = traffic::merge(shards.iter().map(|shard| shard.items.len()).zip(results));
    }
    Ok(whole)
}

fn outcome(mut json: Value, arguments: &Arguments, device: &Device) -> Outcome {
    let (worlds, time) = (arguments.worlds, figure(json["time"].as_f64().unwrap_or_default()));
    let mut text = format!(
        "Simulated {} steps, to {time} s, in {worlds} world{}.",
        json["steps"],
        if worlds > 1 { "s" } else { "" }
    );
    if arguments.drive.expert {
        text += &format!(
            " The expert succeeded in {} of the {} first episodes that ended.",
            json["successes"], json["episodes"]
        );
    }
    text += &arguments
        .out
        .as_ref()
        .map_or(" To keep them, add --out CSV".to_owned(), |path| format!(" Wrote {}", path.display()));
    text += &traffic::describe(&json["traffic"]);
    (json["worlds"], json["device"]) = (worlds.into(), device.description().into());
    json["out"] = json!(arguments.out.as_ref().map(|path| path.to_string_lossy()));
    Outcome::new(json, text)
}

impl Arguments {
    fn steps(&self, plan: &Plan) -> Option<u64> {
        self.steps.or(self.drive.controls.as_ref().map(|_| plan.rows.len() as u64).filter(|rows| *rows > 0))
    }
}

fn diverged(count: usize, world: usize, step: &str) -> miette::Report {
    let others = if count > 1 { format!(", and in {} other worlds", count - 1) } else { String::new() };
    miette!(
        help = "try a shorter step with --set simulation.timestep=S, or gentler controls",
        "physics diverged in world {world} {step}{others}: its state was not finite, or beyond 1e7"
    )
}
