//! The kernels of a rollout that only some networks need: keeping images, and passing on a recurrent state.

use std::sync::Arc;

use rollcage_kernels::{Context, Index, Kernel, Lanes, Reals, kernel};

use super::records::{Film, Records, Series};

/// Stores a step's image as the frame after the cursor's step, and the final image of a truncated episode.
pub(super) struct Keep {
    pub(super) records: Arc<Records>,
    pub(super) film: Film,
    /// Whether this is the image before the first step.
    pub(super) first: bool,
}

#[kernel]
impl Kernel for Keep {
    fn run<L: Lanes>(&self, k: &Context<L>) {
        let (Records { cursor, successors, horizon, .. }, Film { seen, frames, has_finals }) =
            (&*self.records, &self.film);
        let (time, words) = (k.lookup_index(*cursor, 0), seen.now.len());
        let frame = if self.first { Index::from(0) } else { time + 1 };
        k.repeat_parallel(words, |word| k.set(*frames, frame * words + word, k.get(seen.now, word)));
        if *has_finals && !self.first {
            let successor = k.get(*successors, time);
            k.when(successor.gt(*horizon as i32), || {
                let first = successor * words as i32;
                k.repeat_parallel(words, |word| k.set(*frames, first + word, k.get(seen.last, word)));
            });
        }
    }
}

/// Passes a network's state after the cursor's step to the next record, or zeros where an episode ended.
pub(super) struct Recall {
    pub(super) records: Arc<Records>,
    pub(super) series: Series,
    pub(super) state: Reals,
    /// Whether the series has records of truncated episodes' final states. They get the state as it is.
    pub(super) has_finals: bool,
}

#[kernel]
impl Kernel for Recall {
    fn run<L: Lanes>(&self, k: &Context<L>) {
        let (Records { cursor, successors, horizon, .. }, series) = (&*self.records, &self.series);
        let time = k.lookup_index(*cursor, 0);
        let successor = k.get(*successors, time);
        let continues = successor.eq(time + 1);
        series.set(k, time + 1, series.continues, 0, continues.to_real());
        k.repeat(self.state.len(), |entry| {
            series.set(k, time + 1, series.memory, entry, continues.select(k.get(self.state, entry), 0.0));
        });
        if self.has_finals {
            k.when(successor.gt(*horizon as i32), || {
                let first = successor * series.record.rows() as i32 + series.memory.start() as i32;
                k.repeat(self.state.len(), |entry| {
                    k.set(series.all, first + entry, k.get(self.state, entry))
                });
            });
        }
    }
}
