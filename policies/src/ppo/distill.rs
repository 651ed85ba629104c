//! Distillation: a student drives the worlds, and learns the action that a teacher would take in each state.

use std::path::PathBuf;

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_contract::{Contract, Step, VecEnv};
use rollcage_kernels::{Bind, Buffer, Device, Program, Real, Snapshot, Stage, Table};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::config::Schedule;
use super::loss::LossFields;
use super::records::Records;
use super::{Ppo, PpoConfig};
use crate::engine::Placement;
use crate::policy::{ACTOR, CRITIC, memory_size};
use crate::{Actor, Distribution, Error, Policy, PolicyConfig, Ranks, Result};

/// The policy learns to act as a teacher does, which sees the group `critic`. It acts with noise of
/// `policy.initial_std`, and the rewards are not used.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct DistillConfig {
    /// The teacher's run or checkpoint, in place of a table `teacher`. Its `actor` must be this scenario's `critic`.
    pub from: Option<PathBuf>,
    /// Environment steps in all.
    pub steps: u64,
    /// Worlds that run side by side.
    pub worlds: usize,
    /// Steps that each world takes in an iteration.
    pub horizon: usize,
    /// Passes over an iteration's samples.
    pub epochs: usize,
    /// Samples for each gradient step.
    pub minibatch: usize,
    /// With `policy.memory`: the steps that a gradient goes back through. It divides `horizon`.
    pub sequence: Option<usize>,
    /// Adam's learning rate at the start. It falls evenly to zero.
    pub learning_rate: f64,
    /// Makes the loss Huber's: an error beyond this counts in proportion, and not by its square.
    pub huber: Option<f64>,
}

impl Default for DistillConfig {
    fn default() -> Self {
        Self {
            from: None,
            steps: 5_000_000,
            worlds: 256,
            horizon: 32,
            epochs: 1,
            minibatch: 512,
            sequence: None,
            learning_rate: 2e-3,
            huber: None,
        }
    }
}

/// The contract as a teacher has it. The groups keep their places.
fn of_teacher(contract: &Contract) -> Contract {
    let mut contract = contract.clone();
    for group in &mut contract.observations {
        group.name = if group.name == CRITIC { ACTOR } else { "student" }.to_owned();
    }
    contract
}

impl DistillConfig {
    /// The settings with which [`Ppo`] does this.
    pub fn as_training(&self) -> PpoConfig {
        let Self { steps, worlds, horizon, epochs, minibatch, sequence, learning_rate, .. } = *self;
        let (schedule, imitation) = (Schedule::Linear, Some(self.huber.unwrap_or(1e9)));
        PpoConfig {
            steps,
            worlds,
            horizon,
            epochs,
            minibatch,
            sequence,
            learning_rate,
            schedule,
            imitation,
            ..Default::default()
        }
    }

    /// Checks the settings, for a student with those of `policy`.
    pub fn check(&self, policy: &PolicyConfig, contract: &Contract) -> std::result::Result<(), Invalid> {
        Bound::Positive.check("distill.steps", self.steps as f64)?;
        Bound::Positive.check_all("distill.huber", self.huber.as_slice())?;
        if contract.group(CRITIC).is_none() {
            return Err(Invalid::new(
                "distill",
                "needs a group `observations.critic`, which is what the teacher sees",
            ));
        }
        if policy.kind().is_some() || policy.distribution != Distribution::Gaussian {
            return Err(Invalid::new("distill", "needs a Gaussian policy without a `head`"));
        }
        let renamed = |text: &str| text.replace("train.", "distill.");
        self.as_training().check(policy, contract.agents).map_err(|mut fault| {
            (fault.key, fault.message) = (renamed(&fault.key), renamed(&fault.message));
            fault.help = fault.help.as_deref().map(renamed);
            fault
        })
    }

    /// Fails unless `teacher` can teach in a task with this contract.
    pub fn check_teacher(teacher: &Policy, contract: &Contract) -> Result<()> {
        if teacher.expert.is_some()
            || memory_size(&teacher.network) > 0
            || teacher.network.images().next().is_some()
        {
            return Err(Error::Unsupported("a teacher cannot have `memory`, a `head` or images".to_owned()));
        }
        if teacher.residual.is_some() {
            return Err(Error::Unsupported("a teacher cannot be a residual policy".to_owned()));
        }
        teacher.check_fit(&of_teacher(contract))
    }

    /// The same for the teacher that these settings will give in its own task.
    pub fn check_pupil_of(settings: &PolicyConfig, own: &Contract, contract: &Contract) -> Result<()> {
        settings.load_models()?;
        Self::check_teacher(&settings.policy(own), contract)
    }
}

/// Puts the teacher's action in the place of the student's, in each record.
pub(super) struct Tutor {
    teacher: Actor,
    labels: Buffer,
    store: Program,
}

impl Tutor {
    pub(super) fn label(&mut self, step: &Step, samples: &mut Buffer, table: &Table) -> Result<()> {
        use Bind::{Nothing, Read, Write};
        self.teacher.act(step, &mut self.labels)?;
        let columns = samples.worlds();
        Ok(self.store.run(
            columns,
            [Nothing, Read(&self.labels), Write(samples), Nothing, Nothing, Bind::Table(table)],
        )?)
    }
}

/// The mean square of the mean action's error, which is linear beyond `bend`.
pub(super) fn imitation_loss(records: &Records, fields: LossFields, bend: f64) -> Stage {
    let size = records.acted.action.len();
    Stage::recorded("imitation loss", |k| {
        let weight = k.get(records.actor.weight, 0);
        let (scale, mut loss) = (weight * k.lookup(records.share, 0) * (2.0 / size as f64), Real::from(0.0));
        for at in 0..size {
            let error = k.get(fields.outputs, at) - k.get(records.acted.action, at);
            let slope = error.clamp(-bend, bend);
            loss += slope * (2.0 * error - slope);
            k.set(fields.gradients, at, slope * scale);
            k.set(fields.gradients, size + at, 0.0);
        }
        fields.report(k, weight, [loss * (1.0 / size as f64)]);
    })
}

impl Ppo {
    /// A trainer whose iterations teach a new policy, or the one in `start`, to act as `teacher` does.
    pub fn distilling(
        start: Option<(&Policy, &Snapshot)>,
        (config, teacher): (&DistillConfig, (&Policy, &Snapshot)),
        (settings, ranks): (&PolicyConfig, &Ranks),
        env: &mut dyn VecEnv,
        cpu: &Device,
        seed: u64,
    ) -> Result<Self> {
        config.check(settings, env.contract()).map_err(|fault| Error::Unsupported(fault.to_string()))?;
        DistillConfig::check_teacher(teacher.0, env.contract())?;
        let training = PpoConfig { ranks: ranks.clone(), ..config.as_training() };
        let mut trainer = Self::starting_from(start, &training, settings, env, cpu, seed)?;
        let (records, device) = (&trainer.records, &trainer.device);
        let placement = Placement::new(teacher.0.needs_torch(), device, device);
        let store = Stage::recorded("label", |k| {
            let (time, action) = (k.lookup_index(records.cursor, 0), records.step.action);
            k.repeat(action.len(), |at| {
                records.actor.set(k, time, records.acted.action, at, k.get(action, at).clamp(-1.0, 1.0))
            });
        });
        trainer.rollout.tutor = Some(Tutor {
            teacher: Actor::plain(
                teacher,
                (&of_teacher(env.contract()), env.layout(), env.columns()),
                &placement,
            )?,
            labels: device.buffer(&records.step.actions, env.columns())?,
            store: device.program(vec![store])?,
        });
        Ok(trainer)
    }
}
