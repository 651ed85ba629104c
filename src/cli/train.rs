//! `rollcage train`.

use std::path::PathBuf;
use std::time::Instant;

use miette::{IntoDiagnostic, Result, WrapErr, bail};
use rollcage_envs::Terms;
use rollcage_policies::Precision;
use serde_json::json;

use super::eval::Trained;
use super::learning::{prepare, save_diverged, train};
use super::resume::Earlier;
use super::signals::Signals;
use super::stages::{self, Stages};
use super::{Options, Outcome, Target, tell, torch, verdict, view};
use crate::Scenario;
use crate::report::count;
use crate::run::{Copies, Run};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A scenario file or a shipped scenario's name; with --resume, also a run's folder
    scenario: PathBuf,
    /// The run's folder [default: a new one, runs/NAME-N]
    #[arg(long, value_name = "RUN")]
    out: Option<PathBuf>,
    /// Go on from the run's newest checkpoint; without --out, in the scenario's last run
    #[arg(long)]
    resume: bool,
    /// Serve a page on which to watch the policy as it learns
    #[arg(long)]
    view: bool,
    #[command(flatten)]
    address: view::Address,
}

pub(super) fn run(arguments: &Arguments, options: &Options, terms: &Terms) -> Result<Outcome> {
    if arguments.address.is_given() && !arguments.view {
        bail!("--port and --host would do nothing without --view");
    }
    let signals = Signals::catch()?;
    let Plan { scenario, folder, earlier, target, copies } = plan(arguments, options, terms)?;
    let devices = options.devices(target)?;
    let splits = verdict::splits(&scenario, terms)?;
    let has_start = scenario.settings.has_start();
    if earlier.is_none() {
        stages::check_inputs(&scenario)?;
    }
    // With stages, this trainer only shows that one will fit when they are done.
    let fresh = Some(prepare(&scenario, None, None, &devices)?).filter(|_| !has_start);
    let feed = arguments
        .view
        .then(|| view::watch(&arguments.address, options, terms))
        .transpose()?
        .unwrap_or_default();
    let run =
        Run::claim(&folder.map_or_else(|| Run::new_folder(scenario.name()), Ok)?, arguments.resume, copies)?;
    earlier.iter().try_for_each(|earlier| earlier.check_stages(&run, &scenario))?;
    if earlier.is_none() && !run.checkpoints().is_empty() {
        bail!("{} is missing", run.scenario_file().display());
    }
    let (device, seed) = (devices.worlds.description(), scenario.settings.seed);
    let announce = |steps: u64, changes: &[String]| -> Result<String> {
        let start = json!({ "env_steps": steps, "target": target, "device": device, "changes": changes });
        let name = run.record_start(&scenario, start)?;
        tell(&format!("Training {name} with seed {seed} in {} on {device}", run.folder.display()));
        feed.begin(&run.folder);
        Ok(name)
    };
    let outcome = |(iterations, steps): (u64, u64), seconds: f64| {
        let stopped = signals.exit_code();
        let json = json!({
            "run": run.folder.to_string_lossy(),
            "seed": seed,
            "device": device,
            "iterations": iterations,
            "env_steps": steps,
            "train_seconds": seconds,
            "interrupted": stopped.is_some(),
            "eval": null,
        });
        let mut outcome =
            Outcome::new(json, format!("Trained for {} steps in {seconds:.2} s.\n", count(steps as f64)));
        if let Some(code) = stopped {
            outcome.text +=
                &format!("Stopped and saved. To go on: rollcage train {} --resume", run.folder.display());
            outcome.code = code;
        }
        outcome
    };

    let (stages, mut name) = (
        Stages { scenario: &scenario, run: &run, devices: &devices, signals: &signals, feed: &feed, terms },
        None,
    );
    let began = Instant::now();
    if has_start && !run.start_file().exists() {
        name = Some(announce(0, &[])?);
        let Some(start) = stages.run()? else { return Ok(outcome((0, 0), 0.0)) };
        run.save_start(&start.checkpoint())?;
        tell(&format!("The stages before fine-tuning took {:.0} s.", began.elapsed().as_secs_f64()));
    }
    let start = has_start.then(|| Trained::read(&run.start_file())).transpose()?.map(|(_, start)| start);
    let (mut task, mut trainer) =
        fresh.map_or_else(|| prepare(&scenario, start.as_ref(), None, &devices), Ok)?;
    if scenario.settings.train.anchor.is_some_and(|anchor| anchor.cloning.is_some()) {
        let rounds = scenario.settings.correct.as_ref().map_or(0, |correct| correct.rounds);
        trainer.anchor_to(stages.lessons(rounds)?, &devices.networks).into_diagnostic()?;
    }
    let name = match (name, &earlier) {
        (Some(name), _) => name,
        (None, Some(earlier)) => {
            let changes = earlier.restore(&run, &scenario, &mut trainer, &mut task)?;
            announce(trainer.env_steps(), &changes)?
        }
        (None, None) => announce(0, &[])?,
    };
    if scenario.settings.policy.precision == Some(Precision::Bf16) && trainer.precision() != Precision::Bf16 {
        tell("warning: this hardware has no bfloat16, so the networks are trained in f32");
    }

    let seconds =
        train(&run, (&scenario, &scenario.settings.train), &mut trainer, &mut task, (&signals, &feed))?;
    save_diverged(&run, &task)?;
    signals.release();
    let mut outcome = outcome((trainer.iterations(), trainer.env_steps()), seconds);
    if outcome.code == 0 {
        let ((policy, weights), start) = (trainer.policy(), start.filter(|_| trainer.iterations() > 0));
        drop((trainer, task));
        let policies = (start.as_ref(), &Trained { policy, weights });
        let (json, text) = verdict::conclude((&run, &name), (&scenario, &splits), policies, &devices)?;
        outcome.json["eval"] = json;
        outcome.text += &text;
        if let Some((json, text)) = stages.teachers_result()? {
            outcome.json["teacher"] = json;
            outcome.text += &text;
        }
    }
    Ok(outcome)
}

/// What is to be trained, before anything has been written.
struct Plan {
    scenario: Scenario,
    /// The run's folder, unless a new one is to be made.
    folder: Option<PathBuf>,
    earlier: Option<Earlier>,
    target: Target,
    copies: Copies,
}

fn plan(arguments: &Arguments, options: &Options, terms: &Terms) -> Result<Plan> {
    let (mut scenario, folder) = choose(arguments, options, terms)?;
    torch::require(scenario.settings.policy.needs_torch(scenario.model().contract()))?;
    if let Some(teacher) = scenario.teacher(terms).into_diagnostic()? {
        torch::require(teacher.settings.policy.needs_torch(teacher.model().contract()))?;
    }
    let earlier = match &folder {
        Some(folder) if arguments.resume => Earlier::find(folder, terms)?,
        _ => None,
    };
    let seed_is_set = options.overridden().any(|table| table == "seed");
    if seed_is_set && options.seed.is_some() {
        bail!("give the seed once: with --seed or with --set");
    }
    // A run keeps the seed and the device that it was given on the command line.
    let kept = earlier.as_ref().filter(|_| !seed_is_set).map(|earlier| earlier.scenario.settings.seed);
    scenario.settings.seed = options.seed.or(kept).unwrap_or(scenario.settings.seed);
    let target = options.target(earlier.as_ref().map(|earlier| earlier.target).unwrap_or_default());

    scenario.settings.policy.load_models().into_diagnostic()?;
    let copies = Copies::of(&scenario)?;
    scenario
        .rebuild(copies.shelf(), terms)
        .into_diagnostic()
        .wrap_err("cannot make the scene from copies of its files")?;
    if scenario.settings.collect.is_some() && scenario.settings.clone.is_none() {
        bail!(
            "`collect` would do nothing in training without a table `clone`; `rollcage collect` only records"
        );
    }
    Ok(Plan { scenario, folder, earlier, target, copies })
}

/// The scenario to train, and the run's folder unless a new one is to be made.
fn choose(arguments: &Arguments, options: &Options, terms: &Terms) -> Result<(Scenario, Option<PathBuf>)> {
    if Run::is_at(&arguments.scenario) {
        let (run, _) = Run::open(&arguments.scenario)?;
        if !arguments.resume || arguments.out.is_some() {
            let (folder, file) = (run.folder.display(), run.scenario_file());
            bail!(
                "{folder} is a run: give --resume and no --out to go on with it, or train {} anew",
                file.display()
            );
        }
        return Ok((options.scenario(&run.scenario_file(), terms)?, Some(run.folder)));
    }
    let scenario = options.scenario(&arguments.scenario, terms)?;
    let folder =
        arguments.out.clone().or_else(|| Run::last_folder(scenario.name()).filter(|_| arguments.resume));
    if arguments.resume && folder.is_none() {
        bail!("there is no run of {} under `runs` to resume; name its folder with --out", scenario.name());
    }
    Ok((scenario, folder))
}
