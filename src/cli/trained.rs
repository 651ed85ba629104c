//! A trained policy, as the commands read it from a run.

use std::path::Path;

use miette::{IntoDiagnostic, Result, miette};
use rollcage_envs::Terms;
use rollcage_kernels::{Device, Snapshot};
use rollcage_policies::{Policy, Ppo};

use super::Options;
use crate::Scenario;
use crate::pictures::Player;
use crate::run::{Checkpoint, Run};
use crate::scenario::acts_in_training;

/// A run's policy.
#[derive(Clone)]
pub(super) struct Trained {
    pub(super) policy: Policy,
    pub(super) weights: Snapshot,
}

impl From<(Policy, Snapshot)> for Trained {
    fn from((policy, weights): (Policy, Snapshot)) -> Self {
        Self { policy, weights }
    }
}

impl Trained {
    /// Reads a checkpoint, or a run's newest, and the run's scenario.
    pub(super) fn open(path: &Path, options: &Options, terms: &Terms) -> Result<(Scenario, Self)> {
        if let Some(key) = options.overridden().find(|key| acts_in_training(key)) {
            let help = "it acts only in training; --seed picks other start states";
            return Err(miette!(help = help, "--set {key} would do nothing for a trained policy"));
        }
        let (run, trained) = Self::read(path)?;
        let scenario = options.scenario(&run.scenario_file(), terms)?;
        let trained = trained.set_for(&scenario)?;
        Ok((scenario, trained))
    }

    /// Reads a checkpoint, or a run's newest.
    pub(super) fn read(path: &Path) -> Result<(Run, Self)> {
        let (run, named) = Run::open(path)?;
        let path = named
            .or_else(|| run.checkpoints().pop())
            .ok_or_else(|| miette!("{} has no checkpoint yet", run.folder.display()))?;
        let Checkpoint { policy, state } = Checkpoint::read(&path)?;
        super::torch::require(policy.needs_torch())?;
        Ok((run, Self { policy, weights: Ppo::weights_in(&state) }))
    }

    /// The policy as `scenario` asks for it to be evaluated.
    pub(super) fn set_for(mut self, scenario: &Scenario) -> Result<Self> {
        let steps = scenario.settings.eval.denoising_steps;
        steps.map_or(Ok(()), |steps| self.policy.set_denoising_steps(steps)).into_diagnostic()?;
        Ok(self)
    }

    /// A checkpoint with no more than the policy.
    pub(super) fn checkpoint(&self) -> Checkpoint {
        let mut state = Snapshot::default();
        state.nest("actor.network", self.weights.clone());
        Checkpoint { policy: self.policy.clone(), state }
    }

    pub(super) fn player<'a>(&'a self, networks: &'a Device) -> Player<'a> {
        Player { policy: &self.policy, weights: &self.weights, networks }
    }
}
