//! Where a town's streets run and meet.

use std::f64::consts::{FRAC_PI_2, PI, TAU};

use super::Random;
use crate::curve::{Flat, Place};

/// Between neighbouring lines at the town's middle, and between neighbouring nodes anywhere. In m.
const PITCH: [f64; 2] = [80.0, 120.0];
const SPACING: [f64; 2] = [70.0, 130.0];
/// The greatest slope of a line against its axis.
const TILT: f64 = 0.04;
/// The share of lines that wave, their wavelengths in m, and the slopes that the waves add.
const WAVY: f64 = 0.35;
const WAVELENGTH: [f64; 2] = [220.0, 400.0];
const WAVE_SLOPE: [f64; 2] = [0.1, 0.17];
/// In km/h.
const STREET_LIMITS: [f64; 3] = [30.0, 40.0, 50.0];
const AVENUE_LIMIT: f64 = 50.0;

/// A row of streets from one side of the town to the other.
#[derive(Clone, Copy)]
pub(super) struct Line {
    /// Each way.
    pub(super) lanes: usize,
    /// In km/h.
    pub(super) limit: f64,
    /// From the town's middle, in m.
    offset: f64,
    tilt: f64,
    /// Its greatest slope, its rad a metre and its phase.
    wave: [f64; 3],
}

impl Line {
    /// How far it is from its axis at a distance along that, and its slope there.
    fn at(&self, along: f64) -> (f64, f64) {
        let [slope, rate, phase] = self.wave;
        let (sin, cos) = (rate * along + phase).sin_cos();
        (self.offset + self.tilt * along + slope / rate * sin, self.tilt + slope * cos)
    }
}

/// Where two lines cross. Its arms are east, north, west and south, so an arm's line is its number modulo 2.
pub(super) struct Node {
    position: Flat,
    /// The one along x and the one along y.
    pub(super) lines: [Line; 2],
    /// The node that each arm leads to.
    pub(super) neighbours: [Option<usize>; 4],
}

impl Node {
    fn new(lines: [Line; 2]) -> Self {
        let step = |at: Flat, _| Flat::new(lines[1].at(at.y).0, lines[0].at(at.x).0);
        Self { position: (0..30).fold(Flat::zeros(), step), lines, neighbours: [None; 4] }
    }

    pub(super) fn arms(&self) -> Vec<usize> {
        (0..4).filter(|arm| self.neighbours[*arm].is_some()).collect()
    }

    pub(super) fn has_avenue(&self) -> bool {
        self.lines.iter().any(|line| line.lanes > 1)
    }

    /// Its middle, facing along an arm.
    pub(super) fn facing(&self, arm: usize) -> Place {
        let angle = self.lines[arm % 2].at(self.position[arm % 2]).1.atan();
        let heading = if arm.is_multiple_of(2) { angle } else { FRAC_PI_2 - angle };
        Place { position: self.position, heading: heading + PI * (arm / 2) as f64 }
    }
}

fn lines(random: &mut Random) -> Vec<Line> {
    let (count, mut offset) = (4 + random.below(2), 0.0);
    let avenue = 1 + random.below(count - 2);
    let has_avenue = random.chance(0.7);
    let mut line = |at: usize| {
        offset += random.within(PITCH);
        let slope = if random.chance(WAVY) { random.within(WAVE_SLOPE) } else { 0.0 };
        let wave = [slope, TAU / random.within(WAVELENGTH), random.within([0.0, TAU])];
        let (lanes, limit) =
            if has_avenue && at == avenue { (2, AVENUE_LIMIT) } else { (1, STREET_LIMITS[random.below(3)]) };
        Line { lanes, limit, offset, tilt: random.within([-TILT, TILT]), wave }
    };
    let lines: Vec<Line> = (0..count).map(&mut line).collect();
    let middle = 0.5 * (lines[0].offset + lines[count - 1].offset);
    lines.into_iter().map(|line| Line { offset: line.offset - middle, ..line }).collect()
}

/// Each node has two arms or more, and one on an avenue three or more. Nothing if two are too near or too far.
pub(super) fn nodes(random: &mut Random) -> Option<Vec<Node>> {
    let (rows, columns) = (lines(random), lines(random));
    let mut nodes: Vec<Node> =
        rows.iter().flat_map(|row| columns.iter().map(|column| Node::new([*row, *column]))).collect();
    let (across, mut inner) = (columns.len(), Vec::new());
    for at in 0..nodes.len() {
        let (place, last) = ([at % across, at / across], [across - 1, rows.len() - 1]);
        for arm in (0..2).filter(|arm| place[*arm] < last[*arm]) {
            let other = at + [1, across][arm];
            if !(SPACING[0]..SPACING[1]).contains(&(nodes[at].position - nodes[other].position).norm()) {
                return None;
            }
            (nodes[at].neighbours[arm], nodes[other].neighbours[arm + 2]) = (Some(other), Some(at));
            if nodes[at].lines[arm].lanes == 1 && (1..last[1 - arm]).contains(&place[1 - arm]) {
                inner.push((at, arm, other));
            }
        }
    }

    // So few streets are left out, and none of the outer ring, that the town stays in one piece.
    for _ in 0..nodes.len() / 5 {
        let (at, arm, other) = inner.swap_remove(random.below(inner.len()));
        if [at, other].iter().all(|end| nodes[*end].arms().len() > 2 + usize::from(nodes[*end].has_avenue()))
        {
            (nodes[at].neighbours[arm], nodes[other].neighbours[arm + 2]) = (None, None);
        }
    }
    nodes.iter().any(Node::has_avenue).then_some(nodes)
}
