//! The stages before fine-tuning. Each has a folder in the run's, and goes on from what it finds there.

mod clone;
mod correct;
mod distill;

use std::path::PathBuf;

use miette::{IntoDiagnostic, Result, WrapErr};
use rollcage_envs::Terms;
use rollcage_policies::{Demonstrations, Lessons, Trainer};

use super::signals::Signals;
use super::trained::Trained;
use super::{Devices, collect, tell, warn};
use crate::Scenario;
use crate::demonstrations::{DatasetConfig, Padding, Source};
use crate::run::Run;

const DEMONSTRATIONS: &str = "demonstrations";

pub(super) struct Stages<'a> {
    pub(super) scenario: &'a Scenario,
    pub(super) run: &'a Run,
    pub(super) devices: &'a Devices,
    pub(super) signals: &'a Signals,
    pub(super) feed: &'a super::view::Feed,
    pub(super) terms: &'a Terms,
}

/// The pretrained model, as it was published.
fn published(scenario: &Scenario) -> Result<Option<Trained>> {
    let policy = scenario.settings.policy.pretrained(scenario.model().contract(), None);
    Ok(policy.into_diagnostic()?.map(Trained::from))
}

/// The policy that `start_from` names; or else a pretrained one, unless cloning is to make that.
fn given_start(scenario: &Scenario) -> Result<Option<Trained>> {
    if scenario.settings.start_from.is_none() && scenario.settings.clone.is_none() {
        return published(scenario);
    }
    let read = |path: &PathBuf| {
        let Trained { policy, weights } = Trained::read(path)?.1;
        let (settings, contract) = (&scenario.settings, scenario.model().contract());
        // An off-policy actor has networks of its own.
        let is_only_run =
            settings.train.off_policy.is_some() && settings.clone.is_none() && settings.distill.is_none();
        let policy = if is_only_run {
            policy.check_fit(contract).map(|()| policy)
        } else {
            settings.policy.continuing(&policy, contract)
        };
        let policy = policy.into_diagnostic()?;
        Ok::<_, miette::Report>(Trained { policy, weights })
    };
    let path = scenario.settings.start_from.as_ref();
    path.map(|path| read(path).wrap_err_with(|| format!("cannot start from {}", path.display()))).transpose()
}

fn open(scenario: &Scenario, key: &str, config: &DatasetConfig) -> Result<Source> {
    let contract = scenario.model().contract();
    Source::open(
        key,
        (config, scenario.settings.lerobot.as_ref()),
        contract,
        &scenario.settings.policy.image_names(contract),
    )
}

fn given_datasets(scenario: &Scenario) -> Result<Vec<Source>> {
    let datasets = scenario.settings.clone.iter().flat_map(|clone| &clone.datasets);
    datasets.map(|(name, config)| open(scenario, &format!("clone.datasets.{name}"), config)).collect()
}

fn replayed_datasets(scenario: &Scenario) -> Result<Vec<Source>> {
    let datasets = scenario.settings.demonstrations.iter().flat_map(|config| &config.datasets);
    let open = |(name, config)| open(scenario, &format!("demonstrations.datasets.{name}"), config);
    datasets.map(open).map(|source| source.and_then(|source| source.outcomes().map(|_| source))).collect()
}

/// Fails now if what the stages will read is missing or does not fit.
pub(super) fn check_inputs(scenario: &Scenario) -> Result<()> {
    match scenario.settings.start_from {
        Some(_) => given_start(scenario)?,
        None => published(scenario)?,
    };
    let (settings, drives) = (&scenario.settings, &scenario.model().contract().action.drives);
    let is_as_published =
        settings.start_from.is_none() && settings.policy.vla.as_ref().is_some_and(|vla| !vla.needs_lessons());
    if is_as_published && drives.iter().any(|drive| drive.relative.is_some()) {
        warn(
            "the task's commands are relative, so the checkpoint's actions are taken for changes, and not for positions",
        );
    }
    let teacher = scenario.settings.distill.as_ref().and_then(|distill| distill.from.as_ref());
    teacher.map(|path| distill::given_teacher(scenario, path)).transpose()?;
    given_datasets(scenario).and(replayed_datasets(scenario)).map(drop)
}

impl Stages<'_> {
    /// Every rank must ask.
    fn is_stopped(&self) -> bool {
        self.signals.agreed(&self.devices.ranks).is_some()
    }

    /// Records what is left of the demonstrations, if there are to be any. Returns false if a signal has come.
    pub(super) fn collect(&self) -> Result<bool> {
        if let Some(config) = &self.scenario.settings.collect {
            tell(&format!("Collecting {} demonstrations", config.episodes));
            let (folder, worlds) = (self.run.folder.join(DEMONSTRATIONS), &self.devices.worlds);
            let collect = || collect::collect(self.scenario, config, (&folder, None), worlds, self.signals);
            self.devices.ranks.lead(collect)?;
        }
        Ok(!self.is_stopped())
    }

    /// Gives the trainer the demonstrations and corrections that it is anchored to, or that it replays.
    pub(super) fn supply(&self, trainer: &mut dyn Trainer) -> Result<()> {
        let settings = &self.scenario.settings;
        let rounds = settings.correct.as_ref().map_or(0, |correct| correct.rounds);
        if settings.train.anchor.is_some_and(|anchor| anchor.cloning.is_some()) {
            trainer.anchor_to(self.lessons(rounds)?, &self.devices.networks).into_diagnostic()?;
        }
        let Some(config) = &settings.demonstrations else { return Ok(()) };
        let mut all = Demonstrations::new(self.scenario.model().contract(), config.share, config.cloning);
        let collected = settings.collect.iter().map(|_| self.run.folder.join(DEMONSTRATIONS));
        let recorded = collected
            .chain((1..=rounds).map(|round| self.corrections(round)))
            .map(|path| self.recorded(path));
        for source in
            recorded.collect::<Result<Vec<_>>>()?.into_iter().chain(replayed_datasets(self.scenario)?)
        {
            let clipped = source.replay(&mut all)?;
            source.warnings.iter().chain(&clipped).for_each(warn);
        }
        tell(&format!("Replaying {} demonstrated steps", all.usable()));
        trainer.replay(all).into_diagnostic()
    }

    /// Runs what is left of the stages. Returns the policy to fine-tune, or nothing if a signal has come.
    pub(super) fn run(&self) -> Result<Option<Trained>> {
        let (settings, start) = (&self.scenario.settings, given_start(self.scenario)?);
        if !self.collect()? {
            return Ok(None);
        }
        if let Some(config) = &settings.distill {
            return self.distill(config, start.as_ref());
        }
        let Some(config) = &settings.clone else { return Ok(start) };
        let mut lessons = self.lessons(0)?;
        let mut trained =
            self.clone_into(&self.stage("clone")?, (config, config.steps, 0), start, &mut lessons)?;
        for (correct, round) in settings
            .correct
            .iter()
            .flat_map(|correct| (1..=correct.rounds).map(move |round| (correct, round)))
        {
            if self.is_stopped() {
                return Ok(None);
            }
            tell(&format!(
                "Correcting {} episodes, in round {round} of {}",
                correct.episodes, correct.rounds
            ));
            let stage = self.stage(&format!("correct-{round}"))?;
            self.devices.ranks.lead(|| self.correct(correct, round, &trained))?;
            if self.is_stopped() {
                return Ok(None);
            }
            self.teach(&self.recorded(self.corrections(round))?, Padding::Mask, &mut lessons)?;
            trained = self.clone_into(&stage, (config, correct.steps, round), Some(trained), &mut lessons)?;
        }
        Ok((!self.is_stopped()).then_some(trained))
    }

    /// A stage's folder, which is a run of its own.
    fn stage(&self, name: &str) -> Result<Run> {
        self.stage_of(self.scenario, name)
    }

    fn stage_of(&self, scenario: &Scenario, name: &str) -> Result<Run> {
        let ranks = &self.devices.ranks;
        let stage =
            Run::claim_among(ranks, || Ok(self.run.folder.join(name)), true, self.run.copies.clone())?;
        ranks.lead(|| stage.record_start(scenario, serde_json::json!({ "env_steps": 0, "stage": name })))?;
        Ok(stage)
    }

    fn corrections(&self, round: usize) -> PathBuf {
        self.run.folder.join(format!("correct-{round}")).join("corrections")
    }

    fn recorded(&self, path: PathBuf) -> Result<Source> {
        open(self.scenario, "", &DatasetConfig { path, ..DatasetConfig::default() })
    }

    fn teach(&self, source: &Source, padding: Padding, lessons: &mut Lessons) -> Result<()> {
        let clipped = self.devices.networks.install(|| source.teach(lessons, padding))?;
        source.warnings.iter().chain(&clipped).for_each(warn);
        Ok(())
    }

    /// The frames of every dataset, and of the corrections of so many rounds.
    pub(super) fn lessons(&self, rounds: usize) -> Result<Lessons> {
        let (settings, folder) = (&self.scenario.settings, &self.run.folder);
        let mut lessons =
            Lessons::new(&settings.policy, self.scenario.model().contract(), folder).into_diagnostic()?;
        let collected =
            settings.collect.as_ref().map(|_| self.recorded(folder.join(DEMONSTRATIONS))).transpose()?;
        let padding = settings.clone.as_ref().map_or(Padding::Mask, |clone| clone.padding);
        if padding == Padding::Hold {
            lessons.count_padding();
        }
        for source in collected.into_iter().chain(given_datasets(self.scenario)?) {
            self.teach(&source, padding, &mut lessons)?;
        }
        // A correction stops in the middle of the task, so nothing is known of the steps after it.
        (1..=rounds).try_for_each(|round| {
            self.teach(&self.recorded(self.corrections(round))?, Padding::Mask, &mut lessons)
        })?;
        Ok(lessons)
    }
}
