//! Keeps a pool's threads awake for a moment after a step, since waking them takes as long as a small step does.

use std::cell::Cell;
use std::time::{Duration, Instant};

use rayon::Yield;

/// Enough for a caller that only draws its next actions, and little beside one that runs a network.
const PATIENCE: Duration = Duration::from_micros(300);

thread_local!(static LINGERS: Cell<bool> = const { Cell::new(false) });

/// Call it last, from within the pool.
pub(crate) fn linger() {
    rayon::spawn_broadcast(|_| {
        if LINGERS.replace(true) {
            return;
        }
        let mut busy = Instant::now();
        while busy.elapsed() < PATIENCE {
            match rayon::yield_now() {
                Some(Yield::Executed) => busy = Instant::now(),
                _ => std::thread::yield_now(),
            }
        }
        LINGERS.set(false);
    });
}
