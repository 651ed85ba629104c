//! Going back to states from shortly before something went wrong. Every agent of a world decides alike.

use rollcage_contract::Contract;
use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{Context, Int, Ints, Layout, Mask, Stream, Trace, purpose};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::config::{Weight, whole_steps};
use crate::term::Formula;
use crate::{Scope, TaskConfig};

/// The state that is kept is the oldest of this many.
const RECENT: usize = 3;

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub(crate) struct ReplayConfig {
    /// A condition. Where it holds for any agent, the world's third newest snapshot is kept.
    when: String,
    /// The chance that an episode of training goes on from a kept state: a number or an expression.
    share: Weight,
    /// The time between snapshots, in s.
    interval: f64,
    /// The least time from one kept state to the next in an episode, in s.
    pause: f64,
    /// How many states a world keeps. A new one takes the place of the oldest.
    capacity: usize,
    /// How often each is used.
    uses: usize,
}

impl Default for ReplayConfig {
    fn default() -> Self {
        Self {
            when: "failed".to_owned(),
            share: Weight::Number(0.75),
            interval: 0.5,
            pause: 5.0,
            capacity: 20,
            uses: 10,
        }
    }
}

/// The rows of [`Replay::counts`].
const CALLED: usize = 0;
/// The steps since the episode began or went on, and those after which a state can be kept.
const AGE: usize = 1;
const READY: usize = 2;
/// The episode's step at which it went on from a kept state, or else zero.
const RESUMED: usize = 3;
const NEXT_RECENT: usize = 4;
const NEXT_KEPT: usize = 5;

pub(crate) struct Replay {
    when: Formula,
    share: Formula,
    /// In control steps.
    interval: i32,
    pause: i32,
    uses: i32,
    /// The rows of an episode, and copies of them one after another.
    episode: Ints,
    recent: Ints,
    kept: Ints,
    /// How often each kept state can still be used.
    lives: Ints,
    counts: Ints,
}

impl Replay {
    /// So far `state` has only the rows of an episode.
    pub(crate) fn new(
        config: &ReplayConfig,
        task: &TaskConfig,
        contract: &Contract,
        state: &mut Layout,
    ) -> Result<Self, Invalid> {
        if task.has_sensors() || contract.action.chunk > 1 {
            return Err(Invalid::new(
                "replay",
                "cannot be combined with cameras, lidars, height scans or chunks",
            ));
        }
        Bound::Between(1.0, 256.0).check("replay.capacity", config.capacity as f64)?;
        Bound::Between(1.0, 1e6).check("replay.uses", config.uses as f64)?;
        Bound::Between(0.0, task.episode.duration / RECENT as f64)
            .check("replay.interval", config.interval)
            .map_err(|fault| fault.help("an episode must last for three snapshots"))?;
        if let Weight::Number(share) = config.share {
            Bound::Between(0.0, 1.0).check("replay.share", share)?;
        }
        let episode: Ints = state.all();
        Ok(Self {
            when: Formula::expression("replay.when", &config.when)?,
            share: config.share.formula("replay.share")?,
            interval: whole_steps("replay.interval", config.interval, contract.rate_hz)? as i32,
            pause: whole_steps("replay.pause", config.pause, contract.rate_hz)? as i32,
            uses: config.uses as i32,
            counts: state.ints("replay.counts", NEXT_KEPT + 1),
            lives: state.ints("replay.lives", config.capacity),
            recent: state.ints("replay.recent", RECENT * episode.len()),
            kept: state.ints("replay.kept", config.capacity * episode.len()),
            episode,
        })
    }

    pub(crate) fn check(&self, scope: &Scope<'_>) -> Result<(), Invalid> {
        self.when.condition(scope).and(self.share.number(scope)).map(drop)
    }

    pub(crate) fn share(&self) -> &Formula {
        &self.share
    }

    pub(super) fn reset(&self, k: &Context<Trace>) {
        for (row, value) in [(CALLED, 0), (AGE, 0), (READY, RECENT as i32 * self.interval), (RESUMED, 0)] {
            k.set(self.counts, row, value);
        }
    }

    /// The episode's step at which it went on from a kept state, or else zero.
    pub(super) fn resumed_at(&self, k: &Context<Trace>) -> Int<Trace> {
        k.get(self.counts, RESUMED)
    }

    /// Whether the episode has just begun or gone on.
    pub(super) fn is_fresh(&self, k: &Context<Trace>) -> Mask<Trace> {
        k.get(self.counts, AGE).eq(0)
    }

    /// Follows the verdict on a step.
    pub(super) fn watch(&self, scope: &Scope<'_>) -> Result<(), Invalid> {
        self.when.condition(scope).map(|holds| self.call(scope.context(), holds))
    }

    pub(super) fn call(&self, k: &Context<Trace>, holds: Mask<Trace>) {
        k.set(self.counts, CALLED, holds.select_int(1, 0));
    }

    pub(super) fn is_called(&self, k: &Context<Trace>) -> Mask<Trace> {
        k.get(self.counts, CALLED).gt(0)
    }

    fn copy(&self, k: &Context<Trace>, (from, source): (Ints, Int<Trace>), (to, target): (Ints, Int<Trace>)) {
        let [source, target] = [source, target].map(|number| number * self.episode.len() as i32);
        k.repeat(self.episode.len(), |row| k.set(to, target + row, k.get(from, source + row)));
    }

    /// The next place in a ring of `size`, which then moves on.
    fn turn(&self, k: &Context<Trace>, row: usize, size: usize) -> Int<Trace> {
        let place = k.get(self.counts, row);
        k.set(self.counts, row, place.lt(size as i32 - 1).select_int(place + 1, 0));
        place
    }

    /// Keeps a state if that is called for, and takes a snapshot if one is due.
    pub(super) fn remember(&self, k: &Context<Trace>) {
        let (age, is_own) = (k.get(self.counts, AGE) + 1, self.resumed_at(k).eq(0));
        k.set(self.counts, AGE, age);
        k.when(is_own & self.is_called(k) & age.gt(k.get(self.counts, READY)), || {
            let place = self.turn(k, NEXT_KEPT, self.lives.len());
            self.copy(k, (self.recent, k.get(self.counts, NEXT_RECENT)), (self.kept, place));
            k.set(self.lives, place, self.uses);
            k.set(self.counts, READY, age + self.pause);
        });
        self.call(k, false.into());
        k.when(is_own & (age % self.interval).eq(0), || {
            self.copy(k, (self.episode, 0.into()), (self.recent, self.turn(k, NEXT_RECENT, RECENT)));
        });
    }

    /// Perhaps puts a kept state in the place of an episode that has just begun. `stream` is the world's.
    pub(super) fn resume(&self, scope: &Scope<'_>, stream: Stream<Trace>, steps: impl Fn() -> Int<Trace>) {
        let (k, [chance, choice]) = (scope.context(), stream.uniform_pair(0, purpose("replay")));
        let alive = k.int_cell(0);
        k.repeat(self.lives.len(), |place| alive.set(alive.get() + k.get(self.lives, place).min(1)));
        k.when(alive.get().gt(0) & chance.lt(super::checked(self.share.number(scope))), || {
            let (left, chosen) =
                (k.int_cell((choice * alive.get().to_real()).to_int().min(alive.get() - 1)), k.int_cell(0));
            k.repeat(self.lives.len(), |place| {
                chosen.set(left.get().ge(0).select_int(place.to_int(), chosen.get()));
                left.set(left.get() - k.get(self.lives, place).min(1));
            });
            k.set(self.lives, chosen.get(), k.get(self.lives, chosen.get()) - 1);
            self.copy(k, (self.kept, chosen.get()), (self.episode, 0.into()));
            k.set(self.counts, RESUMED, steps().max(1));
        });
    }
}
