//! A winding ring with three lanes each way.

use std::f64::consts::TAU;

use super::Random;
use super::lines::{Corner, rounded};
use super::profile::{BARE, SOLID, Strip, carriageway, road};
use crate::LaneKind;
use crate::curve::{Piece, Shape, direction};
use crate::network::{Link, Mark, Network, Records, Road};

/// In m: the ring's length, the distance of its corners from its middle, and the radii of its bends.
const LENGTH: [f64; 2] = [2000.0, 4000.0];
const REACH: [f64; 2] = [380.0, 720.0];
const RADIUS: [f64; 2] = [300.0, 700.0];
/// At 120 km/h, a bend of this radius in m takes 4.4 m/s².
const TIGHTEST: f64 = 250.0;
/// In m.
const LANE: f64 = 3.75;
const HALF_MEDIAN: Strip = (LaneKind::Other, 1.5, BARE);
const INNER_SHOULDER: Strip = (LaneKind::Paved, 1.0, Mark { is_yellow: true, ..SOLID });
const OUTER_SHOULDER: Strip = (LaneKind::Paved, 3.0, BARE);
/// In km/h.
const LIMITS: [f64; 3] = [100.0, 110.0, 120.0];

pub(super) fn generate(random: &mut Random) -> Network {
    let lanes = carriageway(3, LANE).chain([OUTER_SHOULDER]);
    let side: Vec<Strip> = [HALF_MEDIAN, INNER_SHOULDER].into_iter().chain(lanes).collect();
    let ring = road(random.until(ring), [&side; 2], BARE, LIMITS[random.below(LIMITS.len())]);
    let (id, links) = ("ring".to_owned(), [1, 0].map(|end| Some(Link::Road("ring".to_owned(), Some(end)))));
    Network { roads: vec![Road { id, links, ..ring }], ..Network::default() }
}

/// Nothing unless it bends both ways.
fn ring(random: &mut Random) -> Option<Records<Piece>> {
    let count = 7 + random.below(4);
    let corner = |at: usize| {
        let angle = TAU * (at as f64 + random.within([-0.2, 0.2])) / count as f64;
        Corner { position: random.within(REACH) * direction(angle), radius: random.within(RADIUS) }
    };
    let line = rounded(&(0..count).map(corner).collect::<Vec<_>>(), TIGHTEST)?;
    let winds =
        |piece: &Piece| matches!(piece.shape, Shape::Arc(curvature) if curvature * piece.length < -0.3);
    ((LENGTH[0]..LENGTH[1]).contains(&line.length()) && line.all().iter().any(|(_, piece)| winds(piece)))
        .then_some(line)
}
