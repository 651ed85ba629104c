//! Roads whose lanes are the same all along.

use crate::LaneKind;
use crate::curve::{Cubic, Piece};
use crate::network::{Lane, Mark, Records, Road, Section};

pub(super) const BARE: Mark = Mark { lines: &[], width: 0.15, is_yellow: false };
pub(super) const SOLID: Mark = Mark { lines: &[false], ..BARE };
pub(super) const BROKEN: Mark = Mark { lines: &[true], ..BARE };

/// A lane's kind, its width in m, and the mark on its outer edge.
pub(super) type Strip = (LaneKind, f64, Mark);

/// Driving lanes of a width, with broken lines between them and a solid one outside.
pub(super) fn carriageway(lanes: usize, width: f64) -> impl Iterator<Item = Strip> {
    (1..=lanes).map(move |lane| (LaneKind::Driving, width, if lane < lanes { BROKEN } else { SOLID }))
}

/// A road for right-hand traffic. Its left side and its right are given from the middle out, and its limit in km/h.
pub(super) fn road(line: Records<Piece>, [left, right]: [&[Strip]; 2], middle: Mark, limit: f64) -> Road {
    let lane = |(&(kind, width, mark), id): (&Strip, i32)| Lane {
        id,
        kind,
        is_forward: id < 0,
        widths: Records::constant(Cubic([width, 0.0, 0.0, 0.0])),
        has_borders: false,
        links: Default::default(),
        limits: Records::default(),
        marks: Records::constant(mark),
    };
    let mut lanes: Vec<Lane> =
        left.iter().zip(1..).chain(right.iter().zip((1..).map(|id: i32| -id))).map(lane).collect();
    lanes.sort_by_key(|lane| -lane.id);
    Road {
        length: line.length(),
        line,
        limits: Records::constant(Some(limit / 3.6)),
        sections: vec![Section { s: 0.0, lanes, marks: Records::constant(middle) }],
        ..Road::default()
    }
}
