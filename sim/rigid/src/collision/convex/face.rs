//! The parts of two solids that face each other, and the points where they overlap.
//!
//! All is in a view whose third axis is the contact's normal. The first solid lies below and the second
//! above, and a face's `side` is the sign of its outward normal along that axis.

use crate::collision::solid::Solid;
use crate::collision::spread::{List, Run, Sequence};
use crate::collision::storage::Rows;
use crate::collision::vectors::{FAR, NOTHING, abs, axes, axis, greatest, leading, select, signed};
use crate::math::{K, Mask, Mat3, Real, Vec3};

/// The share of the smaller solid's least half width by which a face is widened, so that edges which
/// coincide are within each other's faces.
const SLACK: f64 = 0.0005;

/// The cosine below which a face is too steep to have an inside.
const STEEP: f64 = 0.05;

/// The angle within which a segment lies along a face, in rad.
const LYING: f64 = 0.003;

/// An edge's two ends, and the line that it bounds its face by.
pub(in crate::collision) type Edge = [Real; 9];

/// A convex polygon or a segment.
pub(in crate::collision) struct Face<'a> {
    pub(super) edges: List<'a, 9>,
    /// Its outward normal, and a point of it.
    pub(super) normal: Vec3,
    pub(super) point: Vec3,
    /// A segment's edges run there and back, and two more close its ends.
    pub(super) is_segment: Mask,
}

/// `heading` is the edge's direction, anticlockwise from outside.
pub(super) fn edge(from: Vec3, to: Vec3, heading: Vec3, side: f64, scale: Real) -> Edge {
    let (x, y) = (heading.y * -side, heading.x * side);
    let offset = (x.abs() + y.abs()) * (SLACK * scale) - x.mul_add(from.x, y * from.y);
    // Both faces must run the same way round in the view, for each corner to be where some edge enters.
    let (from, to) = if side > 0.0 { (from, to) } else { (to, from) };
    [from.x, from.y, from.z, to.x, to.y, to.z, x, y, offset]
}

/// The face whose corners are given anticlockwise from outside.
pub(in crate::collision) fn polygon(corners: &[Vec3], normal: Vec3, side: f64, scale: Real) -> Face<'static> {
    let ends = corners.iter().zip(corners.iter().cycle().skip(1));
    let edges = ends.map(|(from, to)| Run::One(edge(*from, *to, *to - *from, side, scale))).collect();
    Face { edges, normal, point: corners[0], is_segment: false.into() }
}

/// The face of a box that most nearly faces the other solid.
pub(in crate::collision) fn block_face(solid: &Solid, view: &Mat3, side: f64, scale: Real) -> Face<'static> {
    let axes = axes(&solid.frame).map(|axis| *view * axis);
    let which = greatest(abs(Vec3::from_fn(|axis| axes[axis].z)));
    let pick = |vectors: [Vec3; 3], turn: usize| {
        select(which[0], vectors[turn], select(which[1], vectors[(turn + 1) % 3], vectors[(turn + 2) % 3]))
    };
    let halves = [0, 1, 2].map(|axis| axes[axis] * solid.size.to_array()[axis]);
    let sign = signed(side, pick(axes, 0).z);
    let center = pick(halves, 0).mul_add(sign, *view * solid.frame.position);
    let (u, v) = (pick(halves, 1) * sign, pick(halves, 2));
    polygon(
        &[center + u + v, center - u + v, center - u - v, center + u - v],
        pick(axes, 0) * sign,
        side,
        scale,
    )
}

/// The normal for a segment that lies along the other face: that face's own. Where it overhangs, the
/// slightest tilt would give it the normal of an edge, which leans sideways and would set it rolling.
/// Also returns how far that moves the points round the solid whose side the segment is.
pub(in crate::collision) fn bearing(faces: &[Face<'_>; 2], radii: [Real; 2]) -> (Vec3, Vec3) {
    let normal = [(0, 1.0), (1, -1.0)].into_iter().fold(axis(2), |normal, (own, side)| {
        let (face, other) = (&faces[own], &faces[1 - own]);
        let is_level = (face.normal.x.square() + face.normal.y.square()).lt(LYING * LYING);
        select(is_level & !face.is_segment & other.is_segment, face.normal * side, normal)
    });
    (normal, (normal - axis(2)) * faces[0].is_segment.select(radii[0], -radii[1]))
}

impl Face<'_> {
    /// Where an edge of the other face enters this one, as a position midway and a distance.
    fn entry(&self, k: &K, edge: Edge, side: f64, least: Real, counts: Mask) -> [Real; 4] {
        let (from, to) = (leading(&edge), leading(&edge[3..]));
        let mut within = [0.0.into(), 1.0.into()];
        self.edges.fold(k, &mut within, &|within, [.., x, y, offset]| {
            let [start, end] = [from, to].map(|point| x.mul_add(point.x, y.mul_add(point.y, offset)));
            let crossing = start.abs() / (start - end).abs().max(NOTHING);
            within[0] = start.lt(0.0).select(end.lt(0.0).select(2.0, within[0].max(crossing)), within[0]);
            within[1] = end.lt(0.0).select(within[1].min(crossing), within[1]);
        });
        let point = (to - from).mul_add(within[0], from);
        let distance = (point - self.point).dot(self.normal) * (1.0 / (self.normal.z * side).max(STEEP));
        let distance = distance.max(least);
        let exists = counts & within[0].le(within[1]);
        [point.x, point.y, distance.mul_add(-0.5 * side, point.z), exists.select(distance, FAR)]
    }
}

/// The corners of the region where two faces overlap, each a position and a distance. Some come twice,
/// and some have a distance of `FAR`. None is below `least`, the distance of the solids, though a steep face
/// that has been widened may reach deeper. A face whose edges are stored needs `room` for its results.
pub(in crate::collision) fn overlap<'a>(
    k: &K,
    faces: &[Face<'_>; 2],
    least: Real,
    room: Option<&'a [Rows<4>; 2]>,
) -> List<'a, 4> {
    let is_level = [faces[0].normal.z.gt(STEEP), faces[1].normal.z.lt(-STEEP)];
    let has_inside = [0, 1].map(|face| is_level[face] & !faces[face].is_segment);
    // A segment's own ends are exact, so it bounds the other face only if that has no inside either.
    let bounds = [has_inside[0], has_inside[1] | is_level[1] & !has_inside[0]];
    let corners = [(0, 1, -1.0), (1, 0, 1.0)].into_iter().flat_map(|(own, other, side)| {
        faces[own].edges.iter().map(move |run| match *run {
            Run::One(edge) => Run::One(faces[other].entry(k, edge, side, least, bounds[other])),
            Run::Stored(edges, count) => {
                let (room, count) =
                    (&room.expect("stored edges come with room")[own], bounds[other].select_int(count, 0));
                edges.each(k, count, |row, edge| {
                    room.set(k, row, faces[other].entry(k, edge, side, least, true.into()))
                });
                Run::Stored(room, count)
            }
        })
    });
    corners.collect()
}
