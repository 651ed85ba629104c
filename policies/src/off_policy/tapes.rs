//! The replay buffer: each column's latest steps in their order, on the host.
//!
//! A row is what was seen, the action, the reward, and how it leads on. The next row has what followed, so an
//! observation is kept once.

use std::ops::Range;

use rollcage_contract::Contract;
use rollcage_kernels::{Snapshot, Values};

use crate::policy::groups;
use crate::{Error, Result};

/// How a row leads on: not at all, as when no action has been taken in it; to the next; or to a terminal state.
const NOWHERE: f32 = 0.0;
const ONWARDS: f32 = 1.0;
const TO_THE_END: f32 = 2.0;

/// The sizes of a row's parts.
#[derive(Clone, Copy)]
pub(super) struct Shape {
    pub(super) actor: usize,
    /// Zero where the critics see what the actor does.
    pub(super) critic: usize,
    pub(super) action: usize,
}

impl Shape {
    pub(super) fn of(contract: &Contract) -> Self {
        let ([actor, critic], size) = (groups(contract), |group: usize| contract.observations[group].size());
        Self {
            actor: size(actor),
            critic: if critic == actor { 0 } else { size(critic) },
            action: contract.action.size(),
        }
    }

    /// Where the actor's and the critics' observations are.
    pub(super) fn groups(self) -> [Range<usize>; 2] {
        [0..self.actor, if self.critic == 0 { 0..self.actor } else { self.actor..self.observed() }]
    }

    pub(super) fn observed(self) -> usize {
        self.actor + self.critic
    }

    /// What is seen is the observations, and then the starting policy's action.
    pub(super) fn seen(self) -> usize {
        self.observed() + self.action
    }

    pub(super) fn width(self) -> usize {
        self.seen() + self.action + 2
    }
}

/// Some steps in a row.
pub(super) struct Sample<'a> {
    /// What was seen at the first, and its action.
    pub(super) taken: &'a [f32],
    /// What was seen after the last.
    pub(super) later: &'a [f32],
    /// Their discounted rewards, and the factor on the value of what follows.
    pub(super) reward: f64,
    pub(super) discount: f64,
}

pub(super) struct Tapes {
    shape: Shape,
    /// The rows that each has room for.
    length: usize,
    rows: Vec<f32>,
    /// How many each has had.
    written: Vec<usize>,
}

impl Tapes {
    pub(super) fn new(shape: Shape, columns: usize, length: usize) -> Self {
        Self { shape, length, rows: vec![0.0; columns * length * shape.width()], written: vec![0; columns] }
    }

    fn place(&self, column: usize, number: usize) -> Range<usize> {
        let start = (column * self.length + number % self.length) * self.shape.width();
        start..start + self.shape.width()
    }

    /// A column's newest row.
    pub(super) fn last(&mut self, column: usize) -> &mut [f32] {
        let place = self.place(column, self.written[column] - 1);
        &mut self.rows[place]
    }

    /// Adds a row that leads nowhere yet, and returns it.
    pub(super) fn push(&mut self, column: usize) -> &mut [f32] {
        self.written[column] += 1;
        let row = self.last(column);
        row.fill(0.0);
        row
    }

    /// Notes what was done in a column's newest row. Unless that was terminal, the next row must have what followed.
    pub(super) fn complete(&mut self, column: usize, action: &[f32], reward: f32, is_terminal: bool) {
        let seen = self.shape.seen();
        let (taken, outcome) = self.last(column)[seen..].split_at_mut(action.len());
        taken.copy_from_slice(action);
        outcome.copy_from_slice(&[reward, if is_terminal { TO_THE_END } else { ONWARDS }]);
    }

    /// The number of a column's newest row.
    pub(super) fn newest(&self, column: usize) -> usize {
        self.written[column] - 1
    }

    /// Adds to the reward of a row, if it is still held.
    pub(super) fn add_reward(&mut self, column: usize, number: usize, reward: f32) {
        if number + self.length >= self.written[column] {
            let end = self.place(column, number).end;
            self.rows[end - 2] += reward;
        }
    }

    /// Up to `lookahead` steps of one episode, from the row that is a `share` of the way along a column, if that leads
    /// anywhere.
    pub(super) fn sample(
        &self,
        column: usize,
        share: f64,
        lookahead: usize,
        gamma: f64,
    ) -> Option<Sample<'_>> {
        let (written, width, seen) = (self.written[column], self.shape.width(), self.shape.seen());
        let (held, row) = (written.min(self.length), |number: usize| &self.rows[self.place(column, number)]);
        let first = written - held + (share * held as f64) as usize;
        let (mut reward, mut discount, mut number) = (0.0, 1.0, first);
        while number < first + lookahead && discount > 0.0 && row(number)[width - 1] != NOWHERE {
            reward += discount * f64::from(row(number)[width - 2]);
            discount *= if row(number)[width - 1] == ONWARDS { gamma } else { 0.0 };
            number += 1;
        }
        (number > first).then(|| Sample {
            taken: &row(first)[..width - 2],
            later: &row(number)[..seen],
            reward,
            discount,
        })
    }

    /// The most rows that a column holds.
    pub(super) fn fullest(&self) -> usize {
        self.written.iter().max().map_or(0, |written| self.length.min(*written))
    }

    /// Each column's first `rows` places.
    pub(super) fn save(&self, rows: usize) -> Snapshot {
        let (mut state, columns, width) = (Snapshot::default(), self.written.len(), self.shape.width());
        let kept: Vec<&[f32]> =
            self.rows.chunks(self.length * width).map(|tape| &tape[..rows * width]).collect();
        state.insert("rows", &[columns, rows, width], Values::F32(kept.concat()));
        state.insert(
            "written",
            &[columns],
            Values::F64(self.written.iter().map(|count| *count as f64).collect()),
        );
        state
    }

    pub(super) fn restore(&mut self, state: &Snapshot) -> Result<()> {
        let (columns, width) = (self.written.len(), self.shape.width());
        let saved = state.iter().find_map(|(name, tensor)| match (name, &tensor.shape[..], &tensor.values) {
            ("rows", [all, rows, each], Values::F32(values))
                if [*all, *each] == [columns, width] && (1..=self.length).contains(rows) =>
            {
                Some(values.chunks(rows * width))
            }
            _ => None,
        });
        let saved =
            saved.ok_or_else(|| Error::Unsupported("the saved replay buffer does not fit".to_owned()))?;
        self.rows
            .chunks_mut(self.length * width)
            .zip(saved)
            .for_each(|(tape, saved)| tape[..saved.len()].copy_from_slice(saved));
        self.written = state.reals("written", &[columns])?.into_iter().map(|count| count as usize).collect();
        Ok(())
    }
}

/// One frame of a demonstration.
#[derive(Clone, Copy)]
pub struct Transition<'a> {
    /// The group `actor` before its normaliser, and then the group `critic` if there is one.
    pub observations: &'a [f32],
    /// From −1 to 1.
    pub action: &'a [f32],
    /// For the step that this action began.
    pub reward: f32,
    /// Whether that step reached a terminal state.
    pub is_terminal: bool,
    /// Whether the frame is its episode's last. Unless it is terminal, nothing is then known of what followed.
    pub is_last: bool,
}

/// Transitions that are replayed beside a trainer's own, and never dropped.
pub struct Demonstrations {
    pub(super) tapes: Tapes,
    /// Their share of each minibatch, and the weight of the squared distance from their actions.
    pub(super) share: f64,
    pub(super) cloning: f64,
    usable: usize,
}

impl Demonstrations {
    /// None yet. They will be this `share` of each minibatch, and the actor is pulled to them with the weight `cloning`.
    pub fn new(contract: &Contract, share: f64, cloning: f64) -> Self {
        Self { tapes: Tapes::new(Shape::of(contract), 1, 0), share, cloning, usable: 0 }
    }

    /// Adds the next frame.
    ///
    /// # Panics
    /// If one of its parts does not have the contract's size.
    pub fn push(&mut self, frame: Transition<'_>) {
        let (shape, tapes) = (self.tapes.shape, &mut self.tapes);
        tapes.length += 1;
        tapes.rows.resize(tapes.length * shape.width(), 0.0);
        tapes.push(0)[..shape.observed()].copy_from_slice(frame.observations);
        if frame.is_terminal || !frame.is_last {
            tapes.complete(0, frame.action, frame.reward, frame.is_terminal);
            self.usable += 1;
        }
    }

    /// How many of the frames can be learned from.
    pub fn usable(&self) -> usize {
        self.usable
    }

    pub(super) fn rows(&self) -> impl Iterator<Item = &[f32]> {
        self.tapes.rows.chunks(self.tapes.shape.width())
    }
}
