//! `rollcage inspect`.

mod dataset;
pub(super) mod map;
mod model;

use std::path::{Path, PathBuf};

use miette::{Result, bail};
use rollcage_contract::{Contract, Encoding};
use rollcage_dataset::Dataset;
use rollcage_envs::Terms;
use serde_json::json;

use super::{Options, Outcome, tell};
use crate::Scenario;
use crate::files::{extension, refuse_to_replace, write_whole};
use crate::report::{count, figure};
use crate::run::{Checkpoint, Run, metrics};
use crate::scenario::Subject;

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A model, a scenario file, a shipped model's or scenario's name, a road map, a run's folder, a checkpoint or a dataset's folder
    file: PathBuf,
    /// Write the whole scene as one MJCF file, for MuJoCo
    #[arg(long, value_name = "OUT")]
    mjcf: Option<PathBuf>,
}

pub(super) fn run(arguments: &Arguments, options: &Options, terms: &Terms) -> Result<Outcome> {
    options.refuse_targets("inspect")?;
    let path = &arguments.file;
    if extension(path) == "safetensors" {
        options.refuse_overrides("inspect CHECKPOINT")?;
        if arguments.mjcf.is_some() {
            bail!("a checkpoint has no scene for --mjcf to write; name its run");
        }
        return checkpoint(path);
    }
    if let Some(map) = map::open(path, options)? {
        if arguments.mjcf.is_some() {
            bail!("a map has no scene for --mjcf to write");
        }
        return Ok(map::run(&map));
    }
    if Dataset::is_at(path) {
        options.refuse_overrides("inspect DATASET")?;
        if arguments.mjcf.is_some() {
            bail!("a dataset has no scene for --mjcf to write");
        }
        return dataset::run(path);
    }
    if ["data/chunk-000", "meta/episodes", "meta/episodes.jsonl"].iter().any(|part| path.join(part).exists())
    {
        bail!("{} looks like a LeRobot dataset, but its meta/info.json is missing", path.display());
    }
    if path.is_dir() && (Run::is_at(path) || path.components().count() > 1) {
        options.refuse_overrides("inspect RUN")?;
        if let Some(out) = &arguments.mjcf {
            write_mjcf(&options.subject(&Run::open(path)?.0.scenario_file(), terms)?, path, out)?;
        }
        return run_folder(path);
    }
    let subject = options.subject(path, terms)?;
    if let Some(out) = &arguments.mjcf {
        write_mjcf(&subject, path, out)?;
    }
    match subject {
        Subject::Model(setup) => Ok(model::run(&setup)),
        Subject::Scenario(loaded) => scenario(*loaded, options),
    }
}

fn write_mjcf(subject: &Subject, path: &PathBuf, out: &Path) -> Result<()> {
    let Some(scene) = subject.scene() else {
        bail!(
            "--mjcf is for a robot from a file; a quadrotor's rotors and a car's tyres have no form in MJCF"
        );
    };
    refuse_to_replace(out, scene.files.keys().chain([path]))?;
    write_whole(out, scene.to_mjcf().as_bytes())?;
    tell(&format!("Wrote {}", out.display()));
    Ok(())
}

/// The text is the resolved scenario under comments, so it can be saved and trained.
fn scenario(mut scenario: Scenario, options: &Options) -> Result<Outcome> {
    scenario.settings.seed = options.seed.unwrap_or(scenario.settings.seed);
    let (model, contract) = (scenario.model(), scenario.model().contract());
    let policy = &scenario.settings.policy;
    let networks = if scenario.settings.train.off_policy.is_some() {
        let [actor, critics] =
            rollcage_policies::OffPolicy::parameter_counts(&scenario.settings.train, policy, contract);
        format!("the actor has {actor} parameters, and the two critics {critics}")
    } else if policy.vla.is_some() {
        "its pretrained model is read when training starts".to_owned()
    } else if policy.encoder.is_some() {
        "its pretrained encoders are read when training starts".to_owned()
    } else {
        let [actor, critic] = policy.parameter_counts(contract);
        format!("the actor has {actor} parameters, and the critic {critic}")
    };
    let about = format!(
        "{}: episodes of {} steps; {networks}\n{}",
        scenario.name(),
        model.time_limit(),
        describe(contract),
    );
    let (mut sensors, mut about) = (Vec::new(), about);
    for (key, rays, period) in model.sensors() {
        let rate = contract.rate_hz / period as f64;
        about += &format!("Sensor `{key}`: {rays} rays at {} Hz\n", figure(rate));
        sensors.push(json!({ "name": key, "rays": rays, "rate_hz": rate }));
    }
    let comments: String = about.lines().map(|line| format!("# {line}\n")).collect();
    let quantities: Vec<_> = (model.quantities().into_iter())
        .map(|(name, quantity, size)| json!({ "name": name, "size": size, "unit": quantity.unit, "frame": quantity.frame, "privileged": quantity.privileged }))
        .collect();
    let mut json = json!({
        "kind": "scenario",
        "name": scenario.name(),
        "scenario": scenario.resolved(),
        "contract": contract,
        "quantities": quantities,
        "sensors": sensors,
        "warnings": model.warnings(),
    });
    if let Some(scene) = model.scene() {
        json["model"] = model::describe(&scene.model);
    }
    Ok(Outcome::new(json, format!("{comments}\n{}", scenario.to_toml())))
}

fn checkpoint(path: &Path) -> Result<Outcome> {
    let Checkpoint { policy, state } = Checkpoint::read(path)?;
    let tensors: serde_json::Map<_, _> =
        state.iter().map(|(name, tensor)| (name.to_owned(), json!(tensor.shape))).collect();
    let text =
        format!("{}: sound, with {} tensors\n{}", path.display(), tensors.len(), describe(&policy.contract));
    let json = json!({ "kind": "checkpoint", "contract": policy.contract, "network": policy.network, "tensors": tensors });
    Ok(Outcome::new(json, text))
}

fn run_folder(path: &Path) -> Result<Outcome> {
    let (run, _) = Run::open(path)?;
    let (manifest, last, checkpoints) =
        (run.manifest()?, metrics::read(&run.folder)?.0.pop(), run.checkpoints());
    let (iterations, steps, seconds) =
        last.map_or((0, 0, 0.0), |row| (row.iteration, row.env_steps, row.seconds));
    let newest = checkpoints.last().map(|path| checkpoint(path)).transpose()?;
    let text = format!(
        "A run of {} with seed {}: {iterations} iterations and {} steps in {seconds:.2} s\nIts settings are in {}\n{}",
        run.name()?,
        manifest["seed"],
        count(steps as f64),
        run.scenario_file().display(),
        newest.as_ref().map_or("It has no checkpoint yet", |newest| &newest.text),
    );
    let json = json!({
        "kind": "run",
        "name": manifest["name"],
        "seed": manifest["seed"],
        "starts": manifest["starts"],
        "iterations": iterations,
        "env_steps": steps,
        "train_seconds": seconds,
        "checkpoints": checkpoints.iter().map(|path| path.to_string_lossy()).collect::<Vec<_>>(),
        "contract": newest.map(|newest| newest.json["contract"].clone()),
    });
    Ok(Outcome::new(json, text))
}

fn describe(contract: &Contract) -> String {
    let mut text = String::new();
    for group in &contract.observations {
        text += &format!("Observation `{}`, {} values:\n", group.name, group.size());
        let mut first = 0;
        for term in &group.terms {
            let (end, privileged) = (
                first + term.size * term.history.length,
                term.sources.iter().any(|source| source.privileged),
            );
            let notes = [term.unit.as_deref(), term.frame.as_deref(), privileged.then_some("simulator only")];
            let notes: Vec<&str> = notes.into_iter().flatten().filter(|note| *note != "1").collect();
            text += format!("  {:<9} {:<20} {}", format!("{first}..{end}"), term.name, notes.join(", "))
                .trim_end();
            (first, text) = (end, text + "\n");
        }
    }
    for image in &contract.images {
        let [height, width, bytes] = image.shape;
        let meaning = match &image.encoding {
            Some(Encoding::Srgb) => ", sRGB".to_owned(),
            Some(Encoding::Distance { far_m, .. }) => format!(", 0 to {} m", figure(*far_m)),
            Some(Encoding::Labels { names }) => {
                format!(", 0 for a miss and 1 to {} for a shape", names.len())
            }
            Some(Encoding::Layers { names, pixel_m, .. }) => {
                format!(", at {} m a pixel: {}", figure(*pixel_m), names.join(", "))
            }
            _ => String::new(),
        };
        text += &format!("Image `{}`, {width} × {height} × {bytes} bytes{meaning}\n", image.name);
    }
    let action = &contract.action;
    text += &format!("Action at {} Hz, from −1 to 1:\n", contract.rate_hz);
    for (value, name) in action.names.iter().enumerate() {
        let (low, high, neutral) =
            (figure(action.low[value]), figure(action.high[value]), figure(action.neutral[value]));
        text += &format!(
            "  {value:<9} {name:<20} {low} to {high} {}, neutral at {neutral}\n",
            action.units[value]
        );
    }
    text
}
