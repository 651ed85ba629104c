//! A solid against one triangle of the ground, measured from the solid's origin along the ground's axes.

use super::bends::{BITS, FLAT, SHARP};
use super::cloud::Cloud;
use crate::collision::convex::{Convex, Search, polygon};
use crate::collision::narrow::Touch;
use crate::collision::storage::{Int, VectorCell};
use crate::collision::vectors::{FAR, NOTHING, abs, axis, basis, greatest, leading, select, unit, unit_or};
use crate::math::{Mask, Real, Vec3};

/// A bend below this, about 45°, has faces on both sides that can stand in for a normal that it refuses.
const GENTLE: i32 = 17;

/// A solid that is under a triangle's plane by more than this share of its least half width may be beside
/// the triangle, and not through it.
const DEEP: f64 = 0.25;

/// What a search finds: no contact; the triangle's own normal; another that the ground has there; or one
/// that it has not, in whose place the triangle's own may do.
const APART: i32 = 0;
const SQUARE: i32 = 1;
const LEANING: i32 = 2;
const REFUSED: i32 = 3;

pub(super) struct Triangle {
    corners: [Vec3; 3],
    /// From each corner to the next.
    edges: [Vec3; 3],
    normal: Vec3,
    bends: Int,
    /// Whether all that is under it is solid.
    is_field: Mask,
}

impl Triangle {
    pub(super) fn new(corners: [Vec3; 3], bends: Int, is_field: Mask) -> Self {
        let edges = [0, 1, 2].map(|edge| corners[(edge + 1) % 3] - corners[edge]);
        Self { corners, edges, normal: unit(edges[0].cross(edges[1])), bends, is_field }
    }

    /// Of an edge, or from 3 on of a corner.
    fn bend(&self, number: usize) -> Int {
        (self.bends >> (BITS * number as u32)) & SHARP
    }

    fn outwards(&self, edge: usize) -> Vec3 {
        self.edges[edge].cross(self.normal)
    }

    /// Whether a point is within the triangle as seen from `above`.
    fn covers(&self, point: Vec3, above: Vec3, slack: Real) -> Mask {
        (0..3).fold(true.into(), |all, edge| {
            let outwards = self.edges[edge].cross(above);
            all & (point - self.corners[edge])
                .dot(outwards)
                .le(slack * abs(outwards).dot(Vec3::new(1.0, 1.0, 1.0)))
        })
    }

    /// Whether a point has sunk into a height field beneath this triangle.
    fn buries(&self, point: Vec3, slack: Real) -> Mask {
        self.is_field
            & (point - self.corners[0]).dot(self.normal).lt(0.0)
            & self.covers(point, axis(2), slack)
    }

    /// `slack` bounds the rounding of a position. Who owns a ball that is over an edge is judged a little
    /// way along `aside`, so that one which rolls along a seam is not held by both sides.
    pub(super) fn touch_sphere(&self, cloud: &Cloud<'_>, radius: Real, slack: Real, aside: Vec3) {
        let (slack, height) = (radius.mul_add(FLAT, slack), -self.corners[0].dot(self.normal));
        let probe = aside * (8.0 * slack);
        let outside = [0, 1, 2].map(|edge| {
            let (outwards, offset) = (self.outwards(edge), -self.corners[edge]);
            [(offset + probe).dot(outwards).gt(slack * self.edges[edge].norm()), offset.dot(outwards).gt(0.0)]
        });
        let [is_owned, is_over] =
            [0, 1].map(|test| !(outside[0][test] | outside[1][test] | outside[2][test]));
        let is_flat =
            (0..3).fold(Mask::from(false), |any, edge| any | outside[edge][0] & self.bend(edge).eq(0));

        let mut nearest = (Vec3::zero(), Real::from(FAR), Mask::from(false));
        for (edge, along) in self.edges.into_iter().enumerate() {
            let share = (-self.corners[edge].dot(along) / along.dot(along).max(NOTHING)).clamp(0.0, 1.0);
            let point = along.mul_add(share, self.corners[edge]);
            let is_peak = share.eq(0.0) & self.bend(3 + edge).gt(0)
                | share.eq(1.0) & self.bend(3 + (edge + 1) % 3).gt(0);
            let is_nearer = point.dot(point).lt(nearest.1);
            nearest = (
                select(is_nearer, point, nearest.0),
                point.dot(point).min(nearest.1),
                is_nearer & is_peak | !is_nearer & nearest.2,
            );
        }
        let (leaning, length) = unit_or(-nearest.0, self.normal);
        let is_buried = self.buries(Vec3::zero(), slack);
        let is_face = is_owned | is_over | is_buried;
        let normal = select(is_face, self.normal, leaning);
        let touch = Touch::from_second(normal * -radius, normal, is_face.select(height, length) - radius);
        cloud.add(touch.only(is_buried | height.ge(0.0) & (!is_flat | !is_face & nearest.2)), is_face);
    }

    /// Whether the ground has `normal` at a point of the triangle, and whether it only bends gently there.
    fn allows(&self, normal: Vec3, point: Vec3, tolerance: Real) -> [Mask; 2] {
        let is_on = [0, 1, 2].map(|edge| {
            (point - self.corners[edge]).dot(self.outwards(edge)).gt(-tolerance * self.edges[edge].norm())
        });
        let bend = (0..3).fold(Int::from(0), |bend, edge| {
            let own = is_on[(edge + 2) % 3].select_int(self.bend(3 + edge), self.bend(edge));
            is_on[edge].select_int(bend.max(own), bend)
        });
        let chord = normal - self.normal;
        let is_within = chord.dot(chord).lt((bend.to_real() * (1.0 / f64::from(SHARP))).square() * 2.0);
        [is_within | bend.eq(SHARP), bend.lt(GENTLE)]
    }

    pub(super) fn touch_convex(&self, cloud: &Cloud<'_>, solid: &Convex<'_>, limits: Limits) {
        let (k, Limits { margin, scale, slack, epsilon }) = (solid.k, limits);
        let (block, radius) = (solid.block(), solid.radius());
        let inside = solid.solid.frame.point(block.inside);
        let height = (inside - self.corners[0]).dot(self.normal);
        let lowest = solid.support(-self.normal);
        let gap = (lowest - self.corners[0]).dot(self.normal) - radius;

        // What has sunk to its middle is pushed out there.
        k.when(self.buries(inside, slack), || {
            cloud.add(Touch::from_first(self.normal.mul_add(-height, inside), self.normal, gap), true.into());
        });
        k.when(gap.lt(margin) & height.ge(0.0), || {
            let (normal, witness) = (
                VectorCell::new(k, self.normal),
                VectorCell::new(k, self.normal.mul_add(-gap - radius, lowest)),
            );
            let (distance, verdict) = (k.cell(gap), k.int_cell(SQUARE));
            k.when(!self.bends.eq(0) | gap.lt(-DEEP * scale), || {
                let center = (self.corners[0] + self.corners[1] + self.corners[2]) * (1.0 / 3.0);
                let longest =
                    self.edges.map(|edge| edge.dot(edge)).into_iter().fold(0.0.into(), Real::max).sqrt();
                let extent = (inside - center).norm() + longest + 2.0 * block.half.norm();
                let search = Search {
                    guess: self.normal,
                    between: inside - center,
                    reach: radius + margin,
                    extent,
                    scale,
                    epsilon,
                };
                let found = search.run(k, |direction| {
                    let top = greatest(Vec3::from_fn(|corner| self.corners[corner].dot(direction)));
                    let [a, b, c] = self.corners;
                    [select(top[0], a, select(top[1], b, c)), solid.support(-direction)]
                });
                let is_square = (found.normal - self.normal).dot(found.normal - self.normal).lt(1e-6);
                let [is_allowed, is_gentle] =
                    self.allows(found.normal, found.witness, scale.mul_add(1e-4, 4.0 * slack));
                let refused = is_gentle.select_int(REFUSED, APART);
                let near = is_square.select_int(SQUARE, is_allowed.select_int(LEANING, refused));
                verdict.set((found.distance - radius).lt(margin).select_int(near, APART));
                k.when(verdict.get().eq(LEANING), || {
                    normal.set(found.normal);
                    witness.set(found.witness);
                    distance.set(found.distance - radius);
                });
            });
            k.when(!verdict.get().eq(APART), || {
                let (view, shapes, normal) = (basis(normal.get()), solid.shapes, normal.get());
                let own = polygon(&self.corners.map(|corner| view * corner), view * self.normal, 1.0, scale);
                let faces = [own, solid.face(&view, -1.0, scale, &shapes.edges[1])];
                let is_leaning = verdict.get().eq(LEANING);
                let is_known = is_leaning | self.covers(lowest, self.normal, slack);
                let points =
                    shapes.patch(k, &faces, (view * witness.get(), is_known), distance.get(), margin, scale);
                let touches = points.map(|point| Touch {
                    position: view.transpose() * leading(&point),
                    normal,
                    distance: point[3],
                });
                let is_sound = !verdict.get().eq(REFUSED) | self.is_entered_from_above(&touches, gap, scale);
                touches.into_iter().for_each(|touch| cloud.add(touch.only(is_sound), !is_leaning));
            });
        });
    }

    /// Whether points along the triangle's own normal show a solid that came through its face. One that
    /// came round a sharp edge reaches deeper elsewhere, or is nearer to that edge than to the face.
    fn is_entered_from_above(&self, touches: &[Touch; 4], gap: Real, scale: Real) -> Mask {
        let deepest = touches.iter().fold(Real::from(FAR), |least, touch| least.min(touch.distance));
        (0..3).fold(deepest.lt(scale.mul_add(0.002, gap)), |all, corner| {
            let offset = touches[0].position - self.corners[corner];
            all & (self.bend(3 + corner).lt(GENTLE) | offset.dot(offset).gt(2.0 * gap.min(0.0).square()))
        })
    }
}

#[derive(Clone, Copy)]
pub(super) struct Limits {
    pub(super) margin: Real,
    /// The solid's least half width.
    pub(super) scale: Real,
    /// A bound on the rounding of a position.
    pub(super) slack: Real,
    pub(super) epsilon: f64,
}
