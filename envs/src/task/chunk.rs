//! Actions of several control steps. A world whose episode ends within one stands still for the rest of it.

use rollcage_contract::{Action, EnvError};
use rollcage_kernels::{Context, Layout, Mask, Real, Reals, Shared, Table, TableLayout, Trace};
use rollcage_sim::articulated::Carry;

use crate::TaskModel;

/// Where the buffer of a chunk's own is bound.
const CARRIED: usize = 4;

/// Nothing of a chunk outlasts it, so it has no rows in the state, which is the same for chunks of any length.
pub(crate) struct Chunk {
    steps: usize,
    /// Which of them is being taken.
    part: Shared<i32>,
    pub(crate) layout: Layout,
    pub(crate) origins: Reals,
}

impl Chunk {
    /// Nothing, for an action of one step.
    pub(crate) fn new(action: &Action, settings: &mut TableLayout) -> Option<Self> {
        (action.chunk > 1).then(|| {
            let mut layout = Layout::new(CARRIED);
            let origins = layout.reals("origins", action.names.len());
            Self { steps: action.chunk, part: settings.ints(1), layout, origins }
        })
    }

    /// Says which step the programs from here on take.
    pub(super) fn announce(&self, part: usize, settings: &mut Table) -> Result<(), EnvError> {
        Ok(settings.write(self.part, &[part as i32])?)
    }

    pub(super) fn is_first(&self, k: &Context<Trace>) -> Mask<Trace> {
        k.lookup(self.part, 0).eq(0)
    }

    pub(super) fn is_last(&self, k: &Context<Trace>) -> Mask<Trace> {
        k.lookup(self.part, 0).eq(self.steps as i32 - 1)
    }

    pub(super) fn carry(&self, k: &Context<Trace>) -> Carry {
        Carry { first: self.is_first(k), origins: self.origins }
    }
}

impl TaskModel {
    /// The policy's outputs for this control step.
    pub(super) fn given(&self, k: &Context<Trace>) -> Vec<Real<Trace>> {
        let (field, size) = (self.step_layout.action, self.actions[0].len());
        let value = |row: usize| match &self.chunk {
            Some(chunk) => k.get(field, k.lookup_index(chunk.part, 0) * size + row),
            None => k.get(field, row),
        };
        (0..size).map(value).collect()
    }

    /// Whether the last step that was judged has ended its episode.
    pub(super) fn has_ended(&self, k: &Context<Trace>) -> Mask<Trace> {
        (k.get(self.step_layout.terminated, 0) + k.get(self.step_layout.truncated, 0)).gt(0.0)
    }

    /// Runs `body` where no earlier step of this chunk has ended the episode, and no agent waits for the others.
    pub(super) fn while_running(&self, k: &Context<Trace>, body: impl Fn()) {
        match (self.team(), &self.chunk) {
            (Some(team), _) => k.when(!team.is_done(k), body),
            (None, Some(chunk)) => k.when(chunk.is_first(k) | !self.has_ended(k), body),
            (None, None) => body(),
        }
    }

    /// Physics moves every world, so this puts back the others.
    pub(super) fn hold_still(&self, k: &Context<Trace>) {
        if let Some(chunk) = &self.chunk {
            k.when(!chunk.is_first(k) & self.has_ended(k), || self.watch.undo_step(k));
        }
    }
}
