//! Behaviour cloning. `docs/vla.md` describes the method.

mod frames;
mod lessons;
#[cfg(test)]
pub(crate) mod tests;

use std::f64::consts::PI;

use rollcage_contract::Contract;
use rollcage_contract::settings::Invalid;
use rollcage_kernels::{Device, Snapshot, Values};

pub(crate) use self::frames::Frames;
pub use self::lessons::{Lesson, Lessons};
use crate::engine::Placement;
use crate::expert::{Imitation, Networks};
use crate::policy::{ACTOR, groups};
use crate::random::stream;
use crate::{Error, Policy, PolicyConfig, Ranks, Result};

/// The learning rate rises over this share of the steps, and then falls to zero along a cosine.
const WARM_UP: f64 = 0.03;
const LONGEST_GRADIENT: f64 = 1.0;

/// How much is learned from lessons, and how fast.
#[derive(Clone, Copy, Debug)]
pub struct Course {
    /// Gradient steps in all.
    pub steps: u64,
    /// Frames for each.
    pub batch: usize,
    /// The highest learning rate.
    pub learning_rate: f64,
    /// The seed of the first weights, of the frames' order and of the noise.
    pub seed: u64,
}

/// Teaches an action expert to do as its lessons do.
pub struct Cloner {
    course: Course,
    policy: Policy,
    networks: Networks,
    imitation: Imitation,
    device: Device,
    ranks: Ranks,
    steps: u64,
}

impl PolicyConfig {
    /// A new policy and its weights, with the normaliser and the words of these lessons.
    pub fn pupil(&self, contract: &Contract, lessons: &Lessons, seed: u64) -> Result<(Policy, Snapshot)> {
        let unsupported = |fault: Invalid| Error::Unsupported(fault.to_string());
        self.check(contract).and_then(|()| self.check_cloning()).map_err(unsupported)?;
        self.load_models()?;
        let mut contract = contract.clone();
        if let Some(text) = contract.texts.first_mut() {
            let known: indexmap::IndexSet<String> =
                text.sentences.drain(..).chain(lessons.sentences()).collect();
            text.sentences = known.into_iter().collect();
        }
        if let Some(pretrained) = self.pretrained(&contract, Some(lessons))? {
            return Ok(pretrained);
        }
        let [group, _] = groups(&contract);
        contract.observations[group].normalizer = self.normalize_observations.then(|| lessons.normalizer());
        let policy = self.policy(&contract);
        let weights = self.initial_weights(&policy, stream(seed, ACTOR, 0))?;
        Ok((policy, weights))
    }
}

impl Cloner {
    /// Goes on from a policy that has an action expert. `cpu` runs the networks, unless
    /// `worlds` is CUDA. The ranks share each batch.
    /// To need less memory, each gradient is the sum of so many `passes` over a part of it.
    pub fn new(
        (course, passes, ranks): (Course, usize, &Ranks),
        config: &PolicyConfig,
        (policy, weights): (&Policy, &Snapshot),
        lessons: &Lessons,
        [worlds, cpu]: [&Device; 2],
    ) -> Result<Self> {
        let (mut policy, passes) = (policy.clone(), passes.max(1));
        if let Some((vla, own)) = policy.vla_mut().zip(config.vla.as_ref()) {
            vla.learning = Some(own.learning(true));
        }
        if lessons.is_empty() || policy.expert.is_none() {
            return Err(Error::Unsupported("cloning needs a policy with a `head`, and a frame".to_owned()));
        }
        let placement = Placement::new(config.needs_torch(&policy.contract), worlds, cpu)
            .with(config.engine, config.precision);
        let columns = ranks.part(course.batch, 1).len().div_ceil(passes);
        placement.check_room(policy.values_needed(config.engine, columns), policy.graphs(), columns)?;
        Ok(Self {
            networks: Networks::new(&policy, weights, &placement)?,
            imitation: Imitation::new(
                &policy,
                lessons,
                (course.batch, passes, ranks),
                [&placement.device, cpu],
            )?,
            policy,
            device: cpu.clone(),
            ranks: ranks.clone(),
            steps: 0,
            course,
        })
    }

    /// Gradient steps so far.
    pub fn steps(&self) -> u64 {
        self.steps
    }

    /// Takes up to `steps` more gradient steps on the lessons that it was made with. Returns their mean loss.
    pub fn learn(&mut self, lessons: &mut Lessons, steps: u64) -> Result<f64> {
        let Course { steps: all, learning_rate, seed, .. } = self.course;
        let (count, mut mean) = (steps.min(all.saturating_sub(self.steps)), 0.0);
        self.device.clone().keep_awake(|| {
            for _ in 0..count {
                let draws = stream(seed, "lessons", self.steps);
                mean += self.imitation.differentiate(&mut self.networks, lessons, draws, 1.0)? / count as f64;
                self.networks.share(&self.ranks)?;
                let done = (self.steps as f64 + 0.5) / all as f64;
                let pace = (done / WARM_UP).min(1.0) * 0.5 * (1.0 + (PI * done).cos());
                self.networks.descend(learning_rate * pace, LONGEST_GRADIENT)?;
                self.steps += 1;
            }
            Ok(mean)
        })
    }

    /// The policy as it stands, and its weights.
    pub fn policy(&self) -> (Policy, Snapshot) {
        (self.policy.clone(), self.networks.weights())
    }

    /// All that a later [`restore`](Self::restore) needs. The weights are where PPO saves them.
    pub fn save(&self) -> Snapshot {
        let mut state = Snapshot::default();
        state.nest("actor", self.networks.save());
        state.insert("steps", &[], Values::F64(vec![self.steps as f64]));
        state
    }

    /// Takes up a saved state.
    pub fn restore(&mut self, state: &Snapshot) -> Result<()> {
        self.steps = state.reals("steps", &[])?[0] as u64;
        self.networks.restore(&state.part("actor"))
    }
}
