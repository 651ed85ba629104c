//! A stage's log and checkpoints. Every rank keeps step with it, and the first writes.

use std::path::Path;
use std::time::Instant;

use indexmap::IndexMap;
use miette::Result;
use rollcage_policies::{Ranks, Spent};
use serde_json::Value;

use super::cluster::agree;
use super::signals::Signals;
use super::trained::Trained;
use super::warn;
use crate::Scenario;
use crate::files::entries;
use crate::run::metrics::{self, Log, Row};
use crate::run::{Checkpoint, Run};

/// The kinds of work, in the order of [`spent_figures`].
const KINDS: [&str; 5] = ["physics", "rendering", "inference", "learning", "communication"];

pub(super) struct Journal<'a> {
    run: &'a Run,
    scenario: &'a Scenario,
    ranks: &'a Ranks,
    log: Option<Log>,
    started: Instant,
    saved: Instant,
}

/// What all ranks are to do next.
#[derive(Clone, Copy)]
pub(super) struct Due {
    pub(super) stop: bool,
    pub(super) save: bool,
}

/// Each kind of work's time, by its name in the log.
pub(super) fn spent_figures(spent: &Spent) -> impl Iterator<Item = (String, f64)> + use<> {
    let times = [spent.physics, spent.rendering, spent.inference, spent.learning, spent.communication];
    KINDS.into_iter().zip(times).map(|(kind, time)| (format!("time/{kind}_seconds"), time.as_secs_f64()))
}

/// The seconds that each kind of work has taken in a run and in its stages, and a line that gives their shares.
pub(super) fn spent_in(folder: &Path) -> Result<(Value, String)> {
    let stages = entries(folder).into_iter();
    let mut seconds = [0.0; KINDS.len()];
    for folder in stages.chain([folder.to_owned()]).filter(|folder| Run::is_at(folder)) {
        let rows = metrics::read(&folder)?.0;
        for (sum, name) in seconds.iter_mut().zip(KINDS.map(|kind| format!("time/{kind}_seconds"))) {
            *sum += rows.iter().filter_map(|row| row.values.get(&name)).sum::<f64>();
        }
    }
    let (all, kinds) = (seconds.iter().sum::<f64>(), KINDS.into_iter().zip(seconds));
    let shares: Vec<String> =
        kinds.clone().map(|(kind, time)| format!("{kind} {:.0}%", 100.0 * time / all)).collect();
    let text = if all > 0.0 { format!("Time: {}.\n", shares.join(", ")) } else { String::new() };
    Ok((kinds.collect(), text))
}

impl<'a> Journal<'a> {
    /// Goes on after `iteration`, with a policy that all ranks must have alike.
    pub(super) fn open(
        (run, scenario): (&'a Run, &'a Scenario),
        ranks: &'a Ranks,
        iteration: u64,
        policy: impl FnOnce() -> Trained,
    ) -> Result<Self> {
        if ranks.count() > 1 {
            let state = (scenario.resolved(), iteration, policy().checkpoint().checksum());
            agree(ranks, "their scenario or checkpoint; all must see the same files", state)?;
        }
        let log = ranks.leads().then(|| Log::open(&run.folder, iteration)).transpose()?;
        if let Some(lines @ 1..) = log.as_ref().map(|log| log.damaged_lines) {
            warn(format!("{lines} damaged lines were dropped from the log"));
        }
        Ok(Self { run, scenario, ranks, log, started: Instant::now(), saved: Instant::now() })
    }

    /// The time spent in training before it was opened, in s.
    pub(super) fn earlier_seconds(&self) -> f64 {
        self.log.as_ref().map_or(0.0, |log| log.earlier_seconds)
    }

    /// Adds a row. Returns the time spent in training so far.
    pub(super) fn append(
        &mut self,
        iteration: u64,
        steps: u64,
        values: IndexMap<String, f64>,
    ) -> Result<f64> {
        let seconds = self.earlier_seconds() + self.started.elapsed().as_secs_f64();
        self.log.as_mut().map_or(Ok(()), |log| log.append(&Row::new(iteration, steps, seconds, values)))?;
        Ok(seconds)
    }

    /// Whether a signal has come to any rank, and whether that or the time asks for a checkpoint.
    pub(super) fn due(&self, signals: &Signals) -> Due {
        let is_late = self.saved.elapsed().as_secs_f64() >= self.scenario.settings.checkpoints.every;
        let mut votes = [signals.exit_code().is_some(), is_late && self.ranks.leads()].map(f64::from);
        self.ranks.sum(&mut votes);
        Due { stop: votes[0] > 0.0, save: votes[0] + votes[1] > 0.0 }
    }

    /// Writes the first rank's checkpoint, if all ranks still have the same policy.
    pub(super) fn save(
        &mut self,
        iteration: u64,
        trained: Trained,
        state: Option<rollcage_kernels::Snapshot>,
    ) -> Result<()> {
        if self.ranks.count() > 1 {
            agree(
                self.ranks,
                "their weights, as can happen on unlike processors",
                trained.checkpoint().checksum(),
            )?;
        }
        if let (Some(log), Some(state)) = (&self.log, state) {
            log.sync()?;
            self.run.save(iteration, &Checkpoint { policy: trained.policy, state }, self.scenario)?;
        }
        self.saved = Instant::now();
        Ok(())
    }
}
