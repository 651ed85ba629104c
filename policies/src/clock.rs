//! Where an iteration's time goes.

use std::time::{Duration, Instant};

use rollcage_contract::VecEnv;
use rollcage_kernels::Device;

use crate::Result;

/// A GPU is waited for around each step in one rollout of this many. The others are parted as that one was.
const CLOCKED: u64 = 16;

/// The time of each kind of work. With `train.overlap`, the first three run beside the other two.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Spent {
    /// Stepping the worlds, with their rewards, observations and resets.
    pub physics: Duration,
    /// Cameras and scanners.
    pub rendering: Duration,
    /// Drawing actions, and storing the samples.
    pub inference: Duration,
    /// Advantages and gradient steps.
    pub learning: Duration,
    /// Summing over the ranks, and waiting for them.
    pub communication: Duration,
}

/// Times one rollout after another.
pub(crate) struct Clock {
    rollouts: u64,
    /// When this one began, the environment's rendering time then, and its time in the environment so far.
    began: (Instant, Duration),
    stepping: Duration,
    /// Of the last one that was clocked: the share of physics in all but rendering.
    physics: f64,
}

impl Clock {
    pub(crate) fn new() -> Self {
        Self { rollouts: 0, began: (Instant::now(), Duration::ZERO), stepping: Duration::ZERO, physics: 0.0 }
    }

    /// The first rollout also pays for what is set up on first use, so the second is clocked too.
    fn is_clocked(&self, device: &Device) -> bool {
        !device.is_queued() || self.rollouts == 0 || self.rollouts % CLOCKED == 1
    }

    pub(crate) fn start(&mut self, env: &dyn VecEnv) {
        (self.began, self.stepping) = ((Instant::now(), env.rendering_time()), Duration::ZERO);
    }

    /// Counts `work` as the environment's, which is on `device`.
    pub(crate) fn step<R>(&mut self, device: &Device, work: impl FnOnce() -> R) -> Result<R> {
        if !self.is_clocked(device) {
            return Ok(work());
        }
        device.synchronize()?;
        let start = Instant::now();
        let result = work();
        device.synchronize()?;
        self.stepping += start.elapsed();
        Ok(result)
    }

    /// Ends a rollout, whose work must all be done.
    pub(crate) fn stop(&mut self, env: &dyn VecEnv) -> Spent {
        let rendering = env.rendering_time().saturating_sub(self.began.1);
        let rest = self.began.0.elapsed().saturating_sub(rendering).max(Duration::from_nanos(1));
        if self.is_clocked(env.device()) {
            self.physics = self.stepping.saturating_sub(rendering).div_duration_f64(rest).min(1.0);
        }
        self.rollouts += 1;
        let physics = rest.mul_f64(self.physics);
        Spent { physics, rendering, inference: rest.saturating_sub(physics), ..Spent::default() }
    }
}
