//! A racing circuit: a short tour of scattered corners, with hairpins and chicanes let into its longer sides.

use rollcage_scene::Origin;

use super::Random;
use super::lines::{Corner, rounded};
use crate::curve::{Flat, Place, Shape, heading};
use crate::track::{Row, Track};

/// In m.
const LENGTH: [f64; 2] = [1010.0, 2490.0];
const WIDTH: [f64; 2] = [10.0, 14.0];
/// The sides of the field that the corners are scattered over, and the least distance between two. In m.
const FIELD: [[f64; 2]; 2] = [[350.0, 750.0], [220.0, 450.0]];
const SCATTER: f64 = 70.0;
/// The radii of slow corners and of fast bends, and the least of any. In m.
const RADII: [[f64; 2]; 2] = [[18.0, 45.0], [60.0, 170.0]];
const TIGHTEST: f64 = 14.0;
/// The least length of the longest straight, in m.
const STRAIGHT: f64 = 130.0;
/// Points that are this many widths apart along the centre line are at least that many apart across the grass.
const CLEARANCE: [f64; 2] = [6.0, 2.5];
/// Between the points that the track is smoothed through, in m.
const STEP: f64 = 2.0;

/// A triangle that is let into a side. Each range is in m.
struct Detour {
    half_base: [f64; 2],
    depth: [f64; 2],
    /// At its feet and at its tip.
    radii: [[f64; 2]; 2],
}

const HAIRPIN: Detour =
    Detour { half_base: [35.0, 55.0], depth: [110.0, 200.0], radii: [[18.0, 35.0], [14.0, 19.0]] };
const CHICANE: Detour =
    Detour { half_base: [24.0, 36.0], depth: [12.0, 20.0], radii: [[18.0, 30.0], [15.0, 24.0]] };

pub(super) fn generate(random: &mut Random) -> Track {
    let width = random.within(WIDTH);
    let mut points = random.until(|random| centre_line(random, width));
    if random.chance(0.5) {
        points.iter_mut().for_each(|point| point.y *= -1.0);
    }
    let rows = points.iter().map(|point| Row { position: point.push(0.0), widths: [0.5 * width; 2] });
    Track { origin: Origin::default(), rows: rows.collect() }
}

/// It starts in the middle of its longest straight.
fn centre_line(random: &mut Random, width: f64) -> Option<Vec<Flat>> {
    let mut corners = Vec::new();
    for position in tour(random) {
        let radii = RADII[random.below(2)];
        corners.push(Corner { position, radius: random.within(radii) });
    }
    HAIRPIN.add(&mut corners, random)?;
    CHICANE.add(&mut corners, random)?;
    for detour in [HAIRPIN, CHICANE] {
        if random.chance(0.4) {
            detour.add(&mut corners, random)?;
        }
    }

    let line = rounded(&corners, TIGHTEST).filter(|line| (LENGTH[0]..LENGTH[1]).contains(&line.length()))?;
    let straights = line.all().iter().filter(|(_, piece)| matches!(piece.shape, Shape::Arc(0.0)));
    let (s, longest) = straights
        .max_by(|a, b| a.1.length.total_cmp(&b.1.length))
        .filter(|(_, piece)| piece.length > STRAIGHT)?;
    let (start, count) = (s + 0.5 * longest.length, (line.length() / STEP) as usize);
    let point =
        |at: usize| line.place((start + line.length() * at as f64 / count as f64) % line.length()).position;
    let points: Vec<Flat> = (0..count).map(point).collect();

    let apart = (CLEARANCE[0] * width / STEP) as usize;
    let is_clear = |at: usize| {
        let mut others = points.iter().take(at + count - apart).skip(at + apart);
        others.all(|other| (other - points[at]).norm_squared() > (CLEARANCE[1] * width).powi(2))
    };
    (0..count).all(is_clear).then_some(points)
}

/// Scattered points, in an order that no exchange of two sides makes shorter, so that no sides cross.
fn tour(random: &mut Random) -> Vec<Flat> {
    let (field, mut points) = (FIELD.map(|side| random.within(side)), Vec::<Flat>::new());
    for _ in 0..9 + random.below(8) {
        let point = Flat::from(field.map(|side| random.within([0.0, side])));
        if points.iter().all(|other| (other - point).norm() > SCATTER) {
            points.push(point);
        }
    }
    let count = points.len();
    let pairs = || (0..count).flat_map(|first| (first + 2..count).map(move |last| (first, last)));
    let gain = |points: &[Flat], first: usize, last: usize| {
        let side = |from: usize, to: usize| (points[from] - points[to % count]).norm();
        side(first, first + 1) + side(last, last + 1) - side(first, last) - side(first + 1, last + 1)
    };
    while let Some((first, last)) = pairs().find(|(first, last)| gain(&points, *first, *last) > 1e-6) {
        points[first + 1..=last].reverse();
    }
    points
}

impl Detour {
    /// Nothing if no side is long enough.
    fn add(&self, corners: &mut Vec<Corner>, random: &mut Random) -> Option<()> {
        let side = |at: usize| corners[(at + 1) % corners.len()].position - corners[at].position;
        let half = random.within(self.half_base);
        let long: Vec<usize> =
            (0..corners.len()).filter(|at| side(*at).norm() > 2.0 * half + SCATTER).collect();
        let at = *long.get(random.below(long.len().max(1)))?;
        let start = Place { position: corners[at].position, heading: heading(side(at)) };
        let middle = start.moved(random.within([0.4, 0.6]) * side(at).norm(), 0.0);
        let tip = (random.within([-0.5, 0.5]) * half, random.sign() * random.within(self.depth));
        let new = [((-half, 0.0), 0), (tip, 1), ((half, 0.0), 0)].map(|((ahead, left), part)| Corner {
            position: middle.moved(ahead, left).position,
            radius: random.within(self.radii[part]),
        });
        corners.splice(at + 1..at + 1, new);
        Some(())
    }
}
