//! `rollcage simulate`.

mod table;
mod traffic;

use std::ops::Range;
use std::path::{Path, PathBuf};

use miette::{IntoDiagnostic, Result, WrapErr, bail, miette};
use rollcage_contract::{Start, StepLayout, VecEnv};
use rollcage_driving::OpenRoad;
use rollcage_envs::{Task, Terms};
use rollcage_kernels::{Device, Stream};
use rollcage_sim::articulated::{Batch, Job};
use serde_json::{Value, json};

use self::table::Table;
use super::drive::{self, Plan};
use super::rows::{self, Rows};
use super::shards::{self, Shard};
use super::{Options, Outcome, inspect, warn};
use crate::Scenario;
use crate::files::refuse_to_replace;
use crate::report::figure;
use crate::scenario::{Setup, Subject, open_road};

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
            Simulated::Robot(Subject::Model(setup)) => model(setup, arguments, &device, seed, table),
            Simulated::Robot(Subject::Scenario(scenario)) => task(scenario, arguments, &device, seed, table),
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

/// `steps × length`, as near as a number can be to it where the length is a whole part of a second.
fn elapsed(steps: u64, length: f64) -> f64 {
    let rate = length.recip().round();
    if rate.recip() == length { steps as f64 / rate } else { steps as f64 * length }
}

fn diverged(count: usize, world: usize, step: &str) -> miette::Report {
    let others = if count > 1 { format!(", and in {} other worlds", count - 1) } else { String::new() };
    miette!(
        help = "try a shorter step with --set simulation.timestep=S, or gentler controls",
        "physics diverged in world {world} {step}{others}: its state was not finite, or beyond 1e7"
    )
}

fn model(
    setup: &Setup,
    arguments: &Arguments,
    device: &Device,
    seed: u64,
    mut table: Table<'_, '_>,
) -> Result<Value> {
    let (model, worlds) = (&setup.scene.model, table.worlds.len());
    let start = arguments.drive.start(model, &model.drawn)?;
    let plan = arguments.drive.plan_for(model, start, 0.0, arguments.steps)?;
    let steps =
        arguments.steps(&plan).ok_or_else(|| miette!("say how many steps to take, with --steps N"))?;
    let job = Job { worlds: table.worlds.clone(), seed, start, noise: &plan.noise, stride: 1 };
    let mut batch = Batch::new(&setup.bare, &job, device)
        .into_diagnostic()
        .wrap_err_with(|| format!("cannot run {worlds} worlds"))?;

    let time = |steps: u64| start.time + elapsed(steps, model.options.timestep);
    table.header(&[
        ("qpos", Some(model.nq())),
        ("qvel", Some(model.nv())),
        ("sensor", Some(model.readings())),
    ])?;
    for step in 1..=steps {
        batch.advance(worlds, step == 1, plan.row(step - 1), (step - 1) / plan.hold).into_diagnostic()?;
        if table.rows.is_some() {
            table.rows(time(step), &batch.read().into_diagnostic()?)?;
        }
        if table.rows.is_some() || step % PATIENCE == 0 || step == steps {
            let mut faults = batch.faults().into_diagnostic()?;
            faults.overflow.iter_mut().for_each(|(world, _)| *world += table.worlds.start);
            drive::check_contacts(setup, &faults)?;
            if let Some((world, step)) = faults.diverged.iter().min_by_key(|(_, step)| *step) {
                return Err(diverged(
                    faults.diverged.len(),
                    table.worlds.start + world,
                    &format!("at step {step} ({} s)", figure(time(*step))),
                ));
            }
        }
    }
    let [qpos, qvel, _] = batch.read().into_diagnostic()?;
    Ok(json!({ "steps": steps, "time": time(steps), "qpos": qpos[..model.nq()], "qvel": qvel[..model.nv()] }))
}

fn task(
    scenario: &Scenario,
    arguments: &Arguments,
    device: &Device,
    seed: u64,
    mut table: Table<'_, '_>,
) -> Result<Value> {
    if arguments.drive.keyframe.is_some() {
        bail!("--keyframe is for a model; a scenario takes --set start.keyframe=NAME");
    }
    let (model, worlds) = (&drive::task(scenario, arguments.drive.expert)?, table.worlds.len());
    let (action, layout) = (&model.contract().action, model.step_layout());
    let ranges = vec![Some([-1.0, 1.0]); action.names.len()];
    let plan = arguments.drive.plan(&action.names, &action.neutral, &ranges, 0.0, arguments.steps)?;
    let steps = arguments.steps(&plan).unwrap_or(model.time_limit() as u64);
    let mut task = Task::numbered(model, device, table.worlds.clone(), seed)
        .into_diagnostic()
        .wrap_err_with(|| format!("cannot run {worlds} worlds"))?;
    let (mut actions, mut out) = task.buffers().into_diagnostic()?;
    task.reset(&vec![Start::Next; worlds], &mut out).into_diagnostic()?;

    let columns = task.columns();
    table.agents = model.contract().agents;
    let (mut probes, mut groups) = (Vec::new(), Vec::new());
    for name in model.state_names() {
        let mut probe = task.probe(name).into_diagnostic()?;
        groups.push((
            name.trim_start_matches("state."),
            Some(probe.read(&task).into_diagnostic()?.len() / columns),
        ));
        probes.push(probe);
    }
    table.header(&[&groups[..], &[("reward", None), ("terminated", None), ("truncated", None)]].concat())?;
    let time = |steps: u64| steps as f64 / model.contract().rate_hz;
    // The reward and the two ends of the chunk so far. Only a column's first episode is counted, since the short
    // ones would be too many among the later.
    let (mut so_far, mut outcomes) = ([const { Vec::new() }; 3], vec![None; columns]);
    for step in 1..=steps {
        let part = (step - 1) as usize % action.chunk;
        let mut advice = Vec::new();
        if arguments.drive.expert {
            task.advise(&mut actions).into_diagnostic()?;
            advice = actions.read(layout.action).into_diagnostic()?;
        }
        let of_column = |column: usize| {
            let number = column / worlds * table.all + table.worlds.start + column % worlds;
            let stream = Stream::of_seed(seed).derive(number as i32, ((step - 1) / plan.hold) as i32);
            let draws = (0..).map(move |value| 2.0 * stream.uniform_pair(0, value)[0].value() - 1.0);
            let row = advice.chunks(action.size()).nth(column).unwrap_or(plan.row(step - 1));
            let values =
                row.iter().zip(&plan.noise).zip(draws).map(|((value, noise), draw)| value + noise * draw);
            values.cycle().take(action.size())
        };
        actions
            .write(layout.action, &(0..columns).flat_map(of_column).collect::<Vec<_>>())
            .into_diagnostic()?;
        task.step_part(part, &actions, &mut out).into_diagnostic()?;
        let mut results = Vec::new();
        for (field, earlier) in
            [layout.reward, layout.terminated, layout.truncated].into_iter().zip(&mut so_far)
        {
            let total = out.values.read(field).into_diagnostic()?;
            let own = |column: usize| if part == 0 { total[column] } else { total[column] - earlier[column] };
            results.push((0..columns).map(own).collect::<Vec<f64>>());
            *earlier = total;
        }
        let success = out.values.read(layout.summary.slice(StepLayout::SUCCESS, 1)).into_diagnostic()?;
        for column in (0..columns).filter(|column| results[1][*column] + results[2][*column] > 0.0) {
            outcomes[column].get_or_insert(success[column] > 0.0);
        }
        if table.rows.is_some() {
            let state = probes.iter_mut().map(|probe| probe.read(&task).into_diagnostic());
            table.rows(time(step), &state.chain(results.into_iter().map(Ok)).collect::<Result<Vec<_>>>()?)?;
        }
        if step % PATIENCE == 0 || step == steps {
            task.check().into_diagnostic()?;
            let all = task.diverged().into_diagnostic()?;
            if let Some(first) = all.first() {
                return Err(diverged(
                    all.len(),
                    first.world,
                    &format!("at step {} of its episode {}", first.step, first.episode),
                ));
            }
        }
    }
    let ended = || outcomes.iter().flatten();
    let (episodes, successes) = (ended().count(), ended().filter(|success| **success).count());
    Ok(json!({ "steps": steps, "time": time(steps), "episodes": episodes, "successes": successes }))
}
