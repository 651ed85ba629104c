//! A convex geom of any kind: its farthest points and its faces.

use super::Shapes;
use super::face::{Face, block_face, edge};
use super::layout::CORNERS;
use crate::collision::solid::{Kind, Solid};
use crate::collision::spread::Run;
use crate::collision::storage::{Rows, VectorCell};
use crate::collision::vectors::{axis, select, signed, unit, unit_or, zip};
use crate::math::{Index, K, Mask, Mat3, Real, Vec3};

/// A core, and all that is within a radius of it. Only a sphere and a capsule have a radius.
#[derive(Clone, Copy)]
pub(in crate::collision) struct Convex<'a> {
    pub(in crate::collision) k: &'a K,
    pub(in crate::collision) solid: Solid,
    /// The kinds that it can be. No code is recorded for others.
    pub(in crate::collision) kinds: &'a [Kind],
    pub(in crate::collision) shapes: &'a Shapes,
}

/// The box around a core, in its geom's frame, and a point well inside the core.
pub(in crate::collision) struct Block {
    pub(in crate::collision) center: Vec3,
    pub(in crate::collision) half: Vec3,
    pub(in crate::collision) inside: Vec3,
}

impl<'a> Convex<'a> {
    pub(in crate::collision) fn is(&self, kinds: &[Kind]) -> Mask {
        self.solid.is(self.kinds, kinds)
    }

    pub(in crate::collision) fn radius(&self) -> Real {
        self.is(&[Kind::Sphere, Kind::Capsule]).select(self.solid.size.x, 0.0)
    }

    pub(in crate::collision) fn block(&self) -> Block {
        let size = self.solid.size;
        let mut half = select(self.is(&[Kind::Sphere, Kind::Capsule]), Vec3::zero(), size);
        half.y = self.is(&[Kind::Cylinder]).select(size.x, half.y);
        half.z = self.is(&[Kind::Capsule, Kind::Cylinder]).select(size.y, half.z);
        let (is_hull, [center, own, inside]) =
            (self.is(&[Kind::Hull]), self.shapes.hulls.bounds(self.k, &self.solid));
        let [center, inside] = [center, inside].map(|point| select(is_hull, point, Vec3::zero()));
        Block { center, half: select(is_hull, own, half), inside }
    }

    /// The core's farthest point in a direction.
    pub(in crate::collision) fn support(&self, direction: Vec3) -> Vec3 {
        let (k, size) = (self.k, self.solid.size);
        let local = self.solid.frame.rotation.transpose() * direction;
        let point = VectorCell::new(k, zip(self.block().half, local, signed));
        k.when(self.is(&[Kind::Cylinder]), || {
            let rim = unit(Vec3::new(local.x, local.y, 0.0)) * size.x;
            point.set(Vec3::new(rim.x, rim.y, signed(size.y, local.z)));
        });
        k.when(self.is(&[Kind::Ellipsoid]), || {
            point.set(unit(local.component_mul(size)).component_mul(size))
        });
        k.when(self.is(&[Kind::Hull]), || {
            let hulls = &self.shapes.hulls;
            point.set(hulls.vertex(k, &self.solid, hulls.farthest(k, &self.solid, local)));
        });
        self.solid.frame.point(point.get())
    }

    /// The part that faces up the `view`, or down it if `side` is negative. Its edges are kept in `edges`.
    pub(in crate::collision) fn face(
        &self,
        view: &Mat3,
        side: f64,
        scale: Real,
        edges: &'a Rows<9>,
    ) -> Face<'a> {
        let (k, solid) = (self.k, &self.solid);
        let (turn, origin) = (*view * solid.frame.rotation, *view * solid.frame.position);
        let outwards = turn.rows[2] * side;
        let (normal, point) = (VectorCell::new(k, Vec3::zero()), VectorCell::new(k, Vec3::zero()));
        let (count, is_segment) = (k.int_cell(4), k.cell(0.0));
        // Sets the edges of a polygon from its corners in the geom's frame.
        let outline = |corner: &dyn Fn(Index) -> Vec3, last: Vec3| {
            let before = VectorCell::new(k, turn * last + origin);
            let body = |number| {
                let (from, to) = (before.get(), turn * corner(number) + origin);
                edges.set(k, number, edge(from, to, to - from, side, scale));
                before.set(to);
            };
            k.repeat_while(CORNERS, |number| count.get().gt(number), body);
        };

        k.when(self.is(&[Kind::Box]), || {
            let face = block_face(solid, view, side, scale);
            for (number, run) in face.edges.iter().enumerate() {
                if let Run::One(edge) = run {
                    edges.set(k, number, *edge);
                }
            }
            normal.set(face.normal);
            point.set(face.point);
        });
        k.when(self.is(&[Kind::Hull]), || {
            let hulls = &self.shapes.hulls;
            let (own, vertex, [first, corners]) = hulls.face(k, solid, outwards);
            normal.set(turn * own);
            point.set(turn * vertex + origin);
            count.set(corners);
            outline(
                &|number| hulls.corner(k, solid, first + number),
                hulls.corner(k, solid, first + corners - 1),
            );
        });
        let is_cap = self.is(&[Kind::Cylinder]) & outwards.z.square().gt(0.5);
        k.when(is_cap, || {
            // One corner is the deepest point of the rim, unless the cap is level but for rounding.
            let (sign, size) = (signed(1.0, outwards.z), solid.size);
            let rim = unit(Vec3::new(outwards.x + 1e-5, outwards.y, 0.0)) * size.x;
            let (center, across) = (axis(2) * (sign * size.y), axis(2).cross(rim) * sign);
            normal.set(turn * axis(2) * sign);
            point.set(turn * center + origin);
            count.set(CORNERS as i32);
            let corner = |number| {
                let [cosine, sine] = self.shapes.circle.row(k, number);
                rim.mul_add(cosine, across.mul_add(sine, center))
            };
            outline(&corner, rim + center);
        });
        k.when(self.is(&[Kind::Sphere, Kind::Capsule, Kind::Ellipsoid, Kind::Cylinder]) & !is_cap, || {
            let (along, length) =
                (turn * axis(2), self.is(&[Kind::Capsule, Kind::Cylinder]).select(solid.size.y, 0.0));
            let deepest = *view * self.support(view.rows[2] * side) + axis(2) * (self.radius() * side);
            let half = along * signed(length, outwards.z);
            let other = half.mul_add(-2.0, deepest);
            let (heading, _) = unit_or(Vec3::new(-half.x, -half.y, 0.0), axis(0));
            let across = axis(2).cross(heading) * side;
            let ends = [
                (deepest, other, heading),
                (other, other, across),
                (other, deepest, -heading),
                (deepest, deepest, -across),
            ];
            // It is widened more than a polygon, since the normal between two curved sides is less exact.
            for (number, (from, to, heading)) in ends.into_iter().enumerate() {
                edges.set(k, number, edge(from, to, heading, side, 8.0 * scale));
            }
            normal.set(unit_or(along.mul_add(-along.z, axis(2)) * side, axis(0)).0);
            point.set(deepest);
            is_segment.set(1.0);
        });
        let edges = vec![Run::Stored(edges, count.get())];
        Face { edges, normal: normal.get(), point: point.get(), is_segment: is_segment.get().gt(0.0) }
    }
}
