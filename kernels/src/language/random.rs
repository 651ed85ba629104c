//! Counter-based random numbers: a draw is a pure function of a key and a counter.

use std::f64::consts::TAU;

use super::{Int, Real};
use crate::{Lanes, Trace, kernel};

/// A number for what a draw is for, so that adding a new use of randomness moves no other.
///
/// This is the 32-bit FNV-1a hash of the name. Add a small number to it for each further draw.
pub const fn purpose(name: &str) -> i32 {
    let (bytes, mut hash, mut next) = (name.as_bytes(), 0x811c_9dc5_u32, 0);
    while next < bytes.len() {
        hash = (hash ^ bytes[next] as u32).wrapping_mul(0x0100_0193);
        next += 1;
    }
    hash as i32
}

/// A family of random numbers with a 64-bit key, from Threefry-2x32 with 20 rounds.
///
/// It has no position to advance. A run's seed is a key; [`derive`](Self::derive) gives a key for
/// each world and episode; and each draw names its step and [`purpose`].
#[derive(Clone, Copy, Debug)]
pub struct Stream<L> {
    /// The key's low and high words.
    pub key: [Int<L>; 2],
}

#[kernel]
impl<L: Lanes> Stream<L> {
    /// 64 random bits.
    pub fn bits(self, step: impl Into<Int<L>>, purpose: impl Into<Int<L>>) -> [Int<L>; 2] {
        let [low, high] = L::threefry([self.key[0].0, self.key[1].0], [step.into().0, purpose.into().0]);
        [Int(low), Int(high)]
    }

    /// An independent stream for each pair of numbers.
    pub fn derive(self, first: impl Into<Int<L>>, second: impl Into<Int<L>>) -> Self {
        Self { key: self.bits(first, second) }
    }

    /// Two independent numbers, uniform in the open interval (0, 1), the same in either precision.
    pub fn uniform_pair(self, step: impl Into<Int<L>>, purpose: impl Into<Int<L>>) -> [Real<L>; 2] {
        let [low, high] = self.bits(step, purpose);
        [unit_interval(low), unit_interval(high)]
    }

    /// Two independent standard normal numbers (Box–Muller; the tails end at 5.77).
    pub fn normal_pair(self, step: impl Into<Int<L>>, purpose: impl Into<Int<L>>) -> [Real<L>; 2] {
        let [radial, turn] = self.uniform_pair(step, purpose);
        let radius = (-2.0 * radial.ln()).max(0.0).sqrt();
        let (sine, cosine) = (TAU * turn).sin_cos();
        [radius * cosine, radius * sine]
    }
}

/// The midpoint of one of 2²³ equal cells, which `f32` holds exactly.
#[kernel]
fn unit_interval<L: Lanes>(bits: Int<L>) -> Real<L> {
    const CELL: f64 = 1.0 / (1 << 23) as f64;
    (bits >> 9).to_real().mul_add(CELL, 0.5 * CELL)
}

/// A recording shares the work of a pair between its two draws, so there they can be taken singly.
impl Stream<Trace> {
    /// The uniform draw of this number, among those for one step and purpose.
    pub fn uniform(self, step: impl Into<Int<Trace>>, purpose: i32, number: usize) -> Real<Trace> {
        self.uniform_pair(step, purpose.wrapping_add(number as i32 / 2))[number % 2]
    }

    /// The standard normal draw of this number, among those for one step and purpose.
    pub fn normal(self, step: impl Into<Int<Trace>>, purpose: i32, number: usize) -> Real<Trace> {
        self.normal_pair(step, purpose.wrapping_add(number as i32 / 2))[number % 2]
    }
}

impl Stream<f64> {
    /// The key of a seed, to be put in a table.
    pub fn key_of(seed: u64) -> [i32; 2] {
        [seed as i32, (seed >> 32) as i32]
    }

    /// The stream of a seed, for draws on the host.
    pub fn of_seed(seed: u64) -> Self {
        Self { key: Self::key_of(seed).map(Int::from) }
    }
}

impl Real<f64> {
    /// The number itself: on the reference lane type, kernel code can be called like any function.
    pub fn value(self) -> f64 {
        self.0
    }
}

impl Int<f64> {
    /// The number itself: on the reference lane type, kernel code can be called like any function.
    pub fn value(self) -> i32 {
        self.0 as i32
    }
}
