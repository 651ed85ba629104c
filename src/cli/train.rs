//! `rollcage train`.

use std::path::PathBuf;
use std::time::Instant;

use miette::{IntoDiagnostic, Result, WrapErr, bail};
use rollcage_contract::settings::differences;
use rollcage_envs::Terms;
use rollcage_policies::Precision;
use serde_json::json;

use super::journal::spent_in;
use super::learning::{prepare, save_diverged, train};
use super::resume::Earlier;
use super::signals::Signals;
use super::stages::{self, Stages};
use super::trained::Trained;
use super::{Options, Outcome, Target, grid, tell, torch, verdict, view, warn};
use crate::Scenario;
use crate::report::count;
use crate::run::{Copies, Run};

#[derive(clap::Args, Clone)]
pub(super) struct Arguments {
    /// A scenario file or a shipped scenario's name; with --resume, also a run's folder
    pub(super) scenario: PathBuf,
    /// The run's folder [default: a new one, runs/NAME-N]
    #[arg(long, value_name = "RUN")]
    pub(super) out: Option<PathBuf>,
    /// Go on from the run's newest checkpoint; without --out, in the scenario's last run
    #[arg(long)]
    pub(super) resume: bool,
    /// Train a run in --out for each value, or with several sweeps each combination: seed=0,1,2, or KEY=FROM:TO:COUNT
    #[arg(long, value_name = "KEY=VALUES", requires = "out", conflicts_with = "view")]
    pub(super) sweep: Vec<String>,
    /// Train only the sweep's run of this number, from 0 [default: the task's number in a Slurm array, or else all]
    #[arg(long, value_name = "N", requires = "sweep")]
    pub(super) only: Option<usize>,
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
    if !arguments.sweep.is_empty() {
        return grid::run(arguments, options, terms, &signals);
    }
    follow(plan(arguments, options, terms)?, arguments, options, terms, &signals)
}

pub(super) fn follow(
    Plan { scenario, folder, earlier, target, copies }: Plan,
    arguments: &Arguments,
    options: &Options,
    terms: &Terms,
    signals: &Signals,
) -> Result<Outcome> {
    signals.hold();
    let devices = options.devices(target)?;
    let ranks = &devices.ranks;
    let splits = verdict::splits(&scenario, terms)?;
    let has_start = scenario.settings.has_start();
    if earlier.is_none() {
        stages::check_inputs(&scenario)?;
    }
    let judges = super::judges::make(&scenario, &devices)?;
    // With stages, this trainer only shows that one will fit when they are done.
    let fresh = Some(prepare(&scenario, None, None, &devices)?).filter(|_| !has_start);
    let feed = (arguments.view && ranks.leads())
        .then(|| view::watch(&arguments.address, &options.alone(), terms))
        .transpose()?
        .unwrap_or_default();
    let choose = || folder.map_or_else(|| Run::new_folder(scenario.name()), Ok);
    let run = Run::claim_among(ranks, choose, arguments.resume, copies)?;
    earlier.iter().try_for_each(|earlier| earlier.check_stages(&run, &scenario))?;
    if earlier.is_none() && !run.checkpoints().is_empty() {
        bail!("{} is missing", run.scenario_file().display());
    }
    let (device, seed) = (devices.worlds.description(), scenario.settings.seed);
    let announce = |steps: u64, changes: &[String]| -> Result<String> {
        let start = json!({ "env_steps": steps, "target": target, "device": device, "ranks": ranks.count(), "changes": changes });
        let name = ranks.lead(|| run.record_start(&scenario, start))?;
        let each = if ranks.count() > 1 {
            format!("{} ranks, the first with ", ranks.count())
        } else {
            String::new()
        };
        tell(&format!("Training {name} with seed {seed} in {} on {each}{device}", run.folder.display()));
        feed.begin(&run.folder);
        Ok(name)
    };
    let outcome = |(iterations, steps): (u64, u64), seconds: f64| {
        let (stopped, (time, shares)) = (signals.agreed(ranks), ranks.lead(|| spent_in(&run.folder))?);
        let json = json!({
            "run": run.folder.to_string_lossy(),
            "seed": seed,
            "device": device,
            "ranks": ranks.count(),
            "iterations": iterations,
            "env_steps": steps,
            "train_seconds": seconds,
            "time": time,
            "interrupted": stopped.is_some(),
            "eval": null,
        });
        let mut outcome = Outcome::new(
            json,
            format!("Trained for {} steps in {seconds:.2} s.\n{shares}", count(steps as f64)),
        );
        if let Some(code) = stopped {
            outcome.text +=
                &format!("Stopped and saved. To go on: rollcage train {} --resume", run.folder.display());
            outcome.code = code;
        }
        Ok::<_, miette::Report>(outcome)
    };

    let (stages, mut name) =
        (Stages { scenario: &scenario, run: &run, devices: &devices, signals, feed: &feed, terms }, None);
    let began = Instant::now();
    if has_start && !ranks.hear(Some(run.start_file().exists())) {
        name = Some(announce(0, &[])?);
        let Some(start) = stages.run()? else { return outcome((0, 0), 0.0) };
        ranks.lead(|| run.save_start(&start.checkpoint()))?;
        tell(&format!("The stages before fine-tuning took {:.0} s.", began.elapsed().as_secs_f64()));
    } else if !has_start
        && scenario.settings.collect.is_some()
        && ranks.hear(Some(run.checkpoints().is_empty()))
    {
        name = Some(announce(0, &[])?);
        if !stages.collect()? {
            return outcome((0, 0), 0.0);
        }
    }
    let start = has_start.then(|| Trained::read(&run.start_file())).transpose()?.map(|(_, start)| start);
    let (mut task, mut trainer) =
        fresh.map_or_else(|| prepare(&scenario, start.as_ref(), None, &devices), Ok)?;
    stages.supply(trainer.as_mut())?;
    if !judges.is_empty() {
        trainer.reward_images(judges, &task).into_diagnostic()?;
    }
    let name = match (name, &earlier) {
        (Some(name), _) => name,
        (None, Some(earlier)) => {
            let changes = earlier.restore(&run, &scenario, trainer.as_mut(), &mut task)?;
            announce(trainer.env_steps(), &changes)?
        }
        (None, None) => announce(0, &[])?,
    };
    if scenario.settings.policy.precision == Some(Precision::Bf16) && trainer.precision() != Precision::Bf16 {
        warn("this hardware has no bfloat16, so the networks are trained in f32");
    }

    let seconds = train(
        &run,
        (&scenario, &scenario.settings.train),
        trainer.as_mut(),
        &mut task,
        (signals, &feed, ranks),
    )?;
    save_diverged(&run, &task, ranks)?;
    signals.release();
    let mut outcome = outcome((trainer.iterations(), trainer.env_steps()), seconds)?;
    if outcome.code == 0 {
        let ((policy, weights), start) = (trainer.policy(), start.filter(|_| trainer.iterations() > 0));
        drop((trainer, task));
        let policies = (start.as_ref(), &Trained { policy, weights });
        let (json, text) = verdict::conclude((&run, &name), (&scenario, &splits), policies, &devices)?;
        outcome.json["eval"] = json;
        outcome.text += &text;
        if let Some((json, text)) = ranks.lead(|| stages.teachers_result())? {
            outcome.json["teacher"] = json;
            outcome.text += &text;
        }
    }
    Ok(outcome)
}

/// What is to be trained, before anything has been written.
pub(super) struct Plan {
    scenario: Scenario,
    /// The run's folder, unless a new one is to be made.
    folder: Option<PathBuf>,
    earlier: Option<Earlier>,
    target: Target,
    copies: Copies,
}

impl Plan {
    /// The run, if it has been trained to its end with just these settings.
    pub(super) fn finished(&self) -> Option<Run> {
        let (run, earlier) = (Run::open(self.folder.as_ref()?).ok()?.0, &self.earlier.as_ref()?.scenario);
        let is_same = differences(&earlier.resolved(), &self.scenario.resolved()).is_empty()
            && self.copies.changed(&Copies::of(earlier).ok()?).next().is_none();
        (is_same && run.evaluation_file().exists()).then_some(run)
    }
}

pub(super) fn plan(arguments: &Arguments, options: &Options, terms: &Terms) -> Result<Plan> {
    let (mut scenario, folder) = choose(arguments, options, terms)?;
    torch::require(scenario.settings.policy.needs_torch(scenario.model().contract()))?;
    torch::require(scenario.settings.image_rewards.is_some())?;
    if let Some(teacher) = scenario.teacher() {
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
    if scenario.settings.collect.is_some()
        && scenario.settings.clone.is_none()
        && scenario.settings.demonstrations.is_none()
    {
        bail!(
            "`collect` would do nothing in training without a table `clone` or `demonstrations`; `rollcage collect` only records"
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
