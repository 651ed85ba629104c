//! Reference lines between places, and round polygons.

use crate::curve::{Cubic, Flat, Parametric, Piece, Place, Shape, direction, heading, wrapped};
use crate::network::Records;

/// Lengths in m and angles in rad below this are zero.
const NOTHING: f64 = 1e-6;

/// The widest arc from one place to another, with a line before or after it. Places that face the same way must be
/// in line.
pub(super) fn turn(from: Place, to: Place) -> Records<Piece> {
    let (chord, angle) = (to.position - from.position, wrapped(to.heading - from.heading));
    if angle.abs() < NOTHING {
        return Records::constant(Piece::arc(from, chord.norm(), 0.0));
    }
    // From each place to where their lines cross.
    let legs = [chord.perp(&direction(to.heading)), direction(from.heading).perp(&chord)]
        .map(|leg| leg / angle.sin());
    let tangent = legs[0].min(legs[1]);
    let radius = tangent / (0.5 * angle).tan();
    let arc = Piece::arc(from.moved(legs[0] - tangent, 0.0), radius * angle, 1.0 / radius);
    let after = Piece::arc(arc.end(), legs[1] - tangent, 0.0);
    let pieces = [Piece::arc(from, legs[0] - tangent, 0.0), arc, after];
    Records::chain(pieces.into_iter().filter(|piece| piece.length > NOTHING))
}

/// A gentle cubic from one place to another.
pub(super) fn sweep(from: Place, to: Place) -> Records<Piece> {
    let (chord, way) = (to.position - from.position, direction(from.heading));
    let end = [way.dot(&chord), way.perp(&chord)];
    let [first, last] = [0.0, to.heading - from.heading].map(|heading| chord.norm() * direction(heading));
    let axes = [0, 1].map(|axis| {
        let (end, first, last) = (end[axis], first[axis], last[axis]);
        Cubic([0.0, first, 3.0 * end - 2.0 * first - last, first + last - 2.0 * end])
    });
    let curve = Parametric::new(axes, 1.0);
    Records::constant(Piece { start: from, length: curve.length(), shape: Shape::Cubic(curve.into()) })
}

/// A corner of a polygon, in m.
#[derive(Clone, Copy)]
pub(super) struct Corner {
    pub(super) position: Flat,
    /// It is rounded by this, or by less where there is no room.
    pub(super) radius: f64,
}

/// A loop of lines and arcs, which starts with the first side. Nothing if a radius is under `tightest`.
pub(super) fn rounded(corners: &[Corner], tightest: f64) -> Option<Records<Piece>> {
    let count = corners.len();
    let side = |at: usize| corners[(at + 1) % count].position - corners[at % count].position;
    let angle = |at: usize| wrapped(heading(side(at)) - heading(side(at + count - 1)));
    let wanted = |at: usize| corners[at % count].radius * (0.5 * angle(at)).tan().abs();
    let room = |at: usize| (side(at).norm() / (wanted(at) + wanted(at + 1))).min(1.0);
    let share = |at: usize| room(at).min(room(at + count - 1));

    let mut pieces = Vec::new();
    for at in 0..count {
        let [after, before] = [at, at + 1].map(|corner| share(corner) * wanted(corner));
        let start = Place { position: corners[at].position, heading: heading(side(at)) }.moved(after, 0.0);
        let line = Piece::arc(start, (side(at).norm() - after - before).max(0.0), 0.0);
        let (radius, angle) = (share(at + 1) * corners[(at + 1) % count].radius, angle(at + 1));
        if radius < tightest {
            return None;
        }
        let arc = Piece::arc(line.end(), radius * angle.abs(), angle.signum() / radius);
        pieces.extend([line, arc].into_iter().filter(|piece| piece.length > NOTHING));
    }
    Some(Records::chain(pieces))
}
