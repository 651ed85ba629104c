//! One rank's worlds among all of a job's: their numbers, and their rows of a saved state.

use rollcage_kernels::{Context, Int, Lanes, Snapshot, TILE, Values, kernel};

use super::Ranks;

/// Some worlds in a row. The default stands for all of any number.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Portion {
    pub(crate) first: usize,
    pub(crate) own: usize,
    pub(crate) all: usize,
    pub(crate) agents: usize,
}

#[kernel]
impl Portion {
    /// The number that this column would have if one rank had all the worlds.
    pub(crate) fn column<L: Lanes>(&self, k: &Context<L>) -> Int<L> {
        if self.agents > 1 && self.own < self.all {
            k.world() + k.world() / self.own as i32 * (self.all - self.own) as i32 + self.first as i32
        } else {
            k.world() + self.first as i32
        }
    }
}

impl Portion {
    /// [`column`](Self::column) on the host.
    pub(crate) fn number(&self, column: usize) -> usize {
        column / self.own * self.all + self.first + column % self.own
    }

    /// A number for each tile of columns, which does not depend on the ranks. Each rank's are in a row.
    pub(crate) fn tile(&self, tile: usize) -> usize {
        let (first, each) = (self.first / TILE, self.own / TILE);
        if self.own.is_multiple_of(TILE) {
            (first + tile % each) * self.agents + tile / each
        } else {
            first + tile
        }
    }

    /// On the first rank: `state` with all the worlds in the tensors that `is_of_worlds` names. Such a tensor has a
    /// row for each world, or one run of such rows for each agent.
    pub(crate) fn join(
        &self,
        ranks: &Ranks,
        state: Snapshot,
        is_of_worlds: fn(&str) -> bool,
    ) -> Option<Snapshot> {
        if self.own == self.all {
            return Some(state);
        }
        let mut whole = state.clone();
        for (name, tensor) in state.iter().filter(|(name, _)| is_of_worlds(name)) {
            let mut shape = tensor.shape.clone();
            let (runs, parts) = (shape[0] / self.own, ranks.gather(bytes_of(&tensor.values)));
            let run = |run: usize| {
                parts.iter().map(move |part| &part[run * part.len() / runs..][..part.len() / runs])
            };
            shape[0] = runs * self.all;
            whole.insert(
                name,
                &shape,
                like(&tensor.values, &(0..runs).flat_map(run).collect::<Vec<_>>().concat()),
            );
        }
        ranks.leads().then_some(whole)
    }

    /// The reverse of [`join`](Self::join).
    pub(crate) fn cut(&self, state: Snapshot, is_of_worlds: fn(&str) -> bool) -> Snapshot {
        if self.own == self.all {
            return state;
        }
        let mut part = state.clone();
        for (name, tensor) in state.iter() {
            let (mut shape, bytes) = (tensor.shape.clone(), bytes_of(&tensor.values));
            // A tensor that does not fit is left for whatever reads it to name.
            let fits = !bytes.is_empty() && shape.first().is_some_and(|rows| rows.is_multiple_of(self.all));
            if fits && is_of_worlds(name) {
                let row = bytes.len() / shape[0];
                shape[0] = shape[0] / self.all * self.own;
                let runs = bytes.chunks(self.all * row).map(|run| &run[self.first * row..][..self.own * row]);
                part.insert(name, &shape, like(&tensor.values, &runs.collect::<Vec<_>>().concat()));
            }
        }
        part
    }
}

fn bytes_of(values: &Values) -> &[u8] {
    match values {
        Values::F32(values) => bytemuck::cast_slice(values),
        Values::F64(values) => bytemuck::cast_slice(values),
        Values::I32(values) => bytemuck::cast_slice(values),
    }
}

/// Bytes as numbers of the same kind as `values`.
fn like(values: &Values, bytes: &[u8]) -> Values {
    match values {
        Values::F32(_) => Values::F32(bytemuck::pod_collect_to_vec(bytes)),
        Values::F64(_) => Values::F64(bytemuck::pod_collect_to_vec(bytes)),
        Values::I32(_) => Values::I32(bytemuck::pod_collect_to_vec(bytes)),
    }
}
