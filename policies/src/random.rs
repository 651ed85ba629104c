//! The trainers' random numbers.

use rollcage_kernels::{Stream, purpose};

/// Stands for the episode count in the trainer's random keys, so that they are none of an environment's.
const TRAINER: i32 = -2;

/// The stream for one purpose in one iteration.
pub(crate) fn stream(seed: u64, name: &str, iteration: u64) -> Stream<f64> {
    Stream::of_seed(seed).derive(purpose(name), TRAINER).derive(iteration as i32, (iteration >> 32) as i32)
}

/// Puts the items in a random order.
pub(crate) fn shuffle<T>(items: &mut [T], stream: Stream<f64>) {
    let mut draws = (0..).flat_map(|pair| stream.bits(pair, 0)).map(|word| u64::from(word.value() as u32));
    for (last, draw) in (1..items.len()).rev().zip(&mut draws) {
        items.swap(last, ((draw * (last as u64 + 1)) >> 32) as usize);
    }
}
