//! Seeded maps, for which nothing has to be downloaded.

mod circuit;
mod grid;
mod highway;
mod lines;
mod profile;
mod town;

use std::fmt::{self, Display};
use std::ops::RangeInclusive;

use fastrand::Rng;

use crate::Map;

/// The most seeds in a range.
const MOST_SEEDS: u64 = 1024;

/// A kind of map that can be generated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// A grid of streets, with lights, signs and sidewalks.
    Town,
    /// A ring with three lanes each way.
    Highway,
    /// A racing circuit.
    Track,
}

impl Layout {
    /// The layout and the seeds of a name such as `town`, `town:3` or `track:0-63`. Other text gives nothing.
    pub fn parse(text: &str) -> Option<Result<(Self, RangeInclusive<u64>), String>> {
        let (name, seeds) = text.split_once(':').unwrap_or((text, "0"));
        let layout =
            [Self::Town, Self::Highway, Self::Track].into_iter().find(|layout| layout.to_string() == name)?;
        let (first, last) = seeds.split_once('-').unwrap_or((seeds, seeds));
        Some(match [first, last].map(|seed| seed.trim().parse::<u64>()) {
            [Ok(first), Ok(last)] if last < first => {
                Err(format!("the seeds of `{text}` run backwards; write {name}:{last}-{first}"))
            }
            [Ok(first), Ok(last)] if last - first >= MOST_SEEDS => {
                Err(format!("`{text}` has more than {MOST_SEEDS} seeds"))
            }
            [Ok(first), Ok(last)] => Ok((layout, first..=last)),
            _ => {
                Err(format!("`{seeds:.40}` is not a seed or a range of seeds; write {name}:3 or {name}:0-63"))
            }
        })
    }
}

impl Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Town => "town",
            Self::Highway => "highway",
            Self::Track => "track",
        })
    }
}

impl Map {
    /// The same layout and seed always give the same map.
    pub fn generate(layout: Layout, seed: u64) -> Self {
        let (name, random) = (format!("{layout}:{seed}"), &mut Random(Rng::with_seed(seed)));
        let map = match layout {
            Layout::Town => town::generate(random).build(name),
            Layout::Highway => highway::generate(random).build(name),
            Layout::Track => circuit::generate(random).build(name),
        };
        map.expect("a generated map is within every limit")
    }
}

/// Draws that do not depend on the width of `usize`.
struct Random(Rng);

impl Random {
    fn within(&mut self, [least, most]: [f64; 2]) -> f64 {
        least + (most - least) * (self.0.u64(..) >> 11) as f64 / (1_u64 << 53) as f64
    }

    fn below(&mut self, count: usize) -> usize {
        self.0.u64(..count as u64) as usize
    }

    fn chance(&mut self, share: f64) -> bool {
        self.within([0.0, 1.0]) < share
    }

    fn sign(&mut self) -> f64 {
        if self.chance(0.5) { 1.0 } else { -1.0 }
    }

    /// Draws again until a draw is accepted.
    fn until<T>(&mut self, draw: impl Fn(&mut Self) -> Option<T>) -> T {
        loop {
            if let Some(accepted) = draw(self) {
                return accepted;
            }
        }
    }
}
