//! Keeping watch for worlds that diverge or run out of room for contacts, and for values that are not finite.

use indexmap::IndexMap;
use rollcage_kernels::{Buffer, Context, Int, Ints, Layout, Mask, Real, Reals, Result, Trace};
use rollcage_sim::articulated::is_unsound;
use serde::Serialize;

use crate::robot::Robot;

/// A world that has diverged, with the state that led to its last divergence.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Diverged {
    /// The world's number.
    pub world: usize,
    /// How often this world has diverged.
    pub count: u32,
    /// How many episodes it had begun before.
    pub episode: u32,
    /// The step of the episode that diverged.
    pub step: u32,
    /// The state before that step, the action and the randomised parameters, by quantity.
    pub quantities: IndexMap<String, Vec<f64>>,
}

/// Where a world is in its life: the episodes before this one, and the steps of this one.
pub(crate) type Moment = [Int<Trace>; 2];

pub(crate) struct Watch {
    /// Each moving part, and its copy from before the step.
    moving: Vec<(Reals, Reals)>,
    /// What is kept of a divergence: a name, where it is read, and where it is kept.
    evidence: Vec<(String, Reals, Reals)>,
    /// The count of divergences, and the moment of the last.
    divergence: Ints,
    /// 1 once a value has not been finite. It is a real so that it can be summed over worlds.
    pub(super) faulted: Reals,
    /// The number of the first such value, and its moment.
    pub(super) fault: Ints,
    /// Where physics notes a lack of room for contacts, and the most that a sound step has needed.
    overflow: Option<(Ints, Reals)>,
}

impl Watch {
    pub(crate) fn new(robot: &dyn Robot, action: Reals, state: &mut Layout) -> Self {
        let (mut moving, mut sources) = (Vec::new(), vec![("action".to_owned(), action)]);
        for (name, part) in robot.moving_parts() {
            let before = state.reals(&format!("watch.before.{name}"), part.len());
            moving.push((part, before));
            sources.push((name.to_owned(), before));
        }
        sources.extend(robot.circumstances());
        let keep = |(name, source): (String, Reals)| {
            let kept = state.reals(&format!("watch.diverged.{name}"), source.len());
            (name, source, kept)
        };
        Self {
            moving,
            evidence: sources.into_iter().map(keep).collect(),
            divergence: state.ints("watch.divergence", 3),
            faulted: state.reals("watch.faulted", 1),
            fault: state.ints("watch.fault", 3),
            overflow: robot.overflow().map(|(noted, _)| (noted, state.reals("watch.overflow", 1))),
        }
    }

    /// Zero, or else the most contacts that the world has needed and had no room for.
    pub(super) fn overflow(&self) -> Option<Reals> {
        self.overflow.map(|(_, kept)| kept)
    }

    pub(super) fn before_step(&self, k: &Context<Trace>) {
        self.moving.iter().for_each(|(part, before)| copy(k, *part, *before));
    }

    /// Takes back what physics has done since [`before_step`](Self::before_step).
    pub(super) fn undo_step(&self, k: &Context<Trace>) {
        self.moving.iter().for_each(|(part, before)| copy(k, *before, *part));
        self.overflow.iter().for_each(|(noted, _)| k.set(*noted, 0, 0));
    }

    pub(crate) fn is_unsound(&self, k: &Context<Trace>) -> Mask<Trace> {
        is_unsound(k, self.moving.iter().map(|(part, _)| *part))
    }

    /// Finds the worlds that the step has ruined, and keeps what led to it.
    pub(super) fn after_step(&self, k: &Context<Trace>, moment: Moment) -> Mask<Trace> {
        let diverged = self.is_unsound(k);
        k.when(diverged, || {
            self.evidence.iter().for_each(|(_, source, kept)| copy(k, *source, *kept));
            let record = [k.get(self.divergence, 0) + 1, moment[0], moment[1]];
            record.into_iter().enumerate().for_each(|(row, value)| k.set(self.divergence, row, value));
        });
        // A world that has flown apart may touch anything, and that must not stop the others.
        if let Some((noted, kept)) = self.overflow {
            k.set(kept, 0, k.get(kept, 0).max(diverged.select(0.0, k.get(noted, 0).to_real())));
            k.set(noted, 0, 0);
        }
        diverged
    }

    /// Notes the first of `values` that is not finite, by the number that comes with it.
    pub(super) fn inspect(&self, k: &Context<Trace>, values: &[(usize, Real<Trace>)], moment: Moment) {
        // A sum is finite only if all its terms are, so one test serves in the usual case.
        let total = values.iter().fold(Real::from(0.0), |total, (_, value)| total + *value);
        k.when(!total.is_finite() & k.get(self.faulted, 0).eq(0.0), || {
            let blame = |later: Int<Trace>, (number, value): &(usize, Real<Trace>)| {
                value.is_finite().select_int(later, *number as i32)
            };
            let culprit = values.iter().rev().fold(Int::from(-1), blame);
            k.set(self.faulted, 0, culprit.ge(0).to_real());
            [culprit, moment[0], moment[1]]
                .into_iter()
                .enumerate()
                .for_each(|(row, value)| k.set(self.fault, row, value));
        });
    }

    pub(super) fn diverged(&self, state: &Buffer) -> Result<Vec<Diverged>> {
        let records = state.read(self.divergence)?;
        let mut found: Vec<Diverged> = (records.chunks(3).enumerate().filter(|(_, record)| record[0] > 0))
            .map(|(world, record)| Diverged {
                world,
                count: record[0] as u32,
                episode: record[1] as u32,
                step: record[2] as u32,
                quantities: IndexMap::new(),
            })
            .collect();
        for (name, _, kept) in if found.is_empty() { &[][..] } else { &self.evidence } {
            let values = state.read(*kept)?;
            for diverged in &mut found {
                diverged
                    .quantities
                    .insert(name.clone(), values[diverged.world * kept.len()..][..kept.len()].to_vec());
            }
        }
        Ok(found)
    }
}

pub(super) fn copy(k: &Context<Trace>, from: Reals, to: Reals) {
    (0..from.len()).for_each(|row| k.set(to, row, k.get(from, row)));
}
