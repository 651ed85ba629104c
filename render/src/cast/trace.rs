//! Finding the nearest visual on a ray.

use rollcage_kernels::{Cell, Index, Int, Lanes, Mask, Mat3, Packet, Real, Vec3, kernel};

use super::Ranging;
use super::shapes::{self, Entry};
use crate::assets::geometry::{entry, kind};
use crate::view::{BALL, GROUP, PLACE};

/// Hits whose distances differ by less than this share are on one surface, which the first visual keeps.
/// Otherwise rounding would speckle the places where two shapes share a face.
const TIE: f64 = 1e-5;

#[derive(Clone, Copy)]
pub(super) struct Ray<L> {
    pub(super) origin: Vec3<L>,
    /// Of any length, which is the unit of its distances.
    pub(super) direction: Vec3<L>,
    /// It hits nothing at a lesser distance.
    pub(super) near: Real<L>,
}

#[kernel]
impl<L: Lanes> Ray<L> {
    pub(super) fn at(self, distance: Real<L>) -> Vec3<L> {
        self.direction.mul_add(distance, self.origin)
    }
}

/// The nearest hit so far.
pub(super) struct Hit<'k, L: Lanes> {
    pub(super) distance: Cell<'k, L, f64>,
    /// −1 while there is none.
    pub(super) visual: Cell<'k, L, i32>,
    /// For a mesh, the triangle.
    pub(super) triangle: Cell<'k, L, i32>,
    /// Whether any hit will do.
    is_shadow: bool,
}

#[kernel]
impl<'k, L: Lanes> Hit<'k, L> {
    pub(super) fn new(k: &'k Packet<'_, L>, far: Real<L>) -> Self {
        Self { distance: k.cell(far), visual: k.int_cell(-1), triangle: k.int_cell(0), is_shadow: false }
    }

    /// The distance below which another hit is nearer.
    fn bound(&self) -> Real<L> {
        self.distance.get() * (1.0 - TIE)
    }

    /// Takes a hit if it is nearer than the last, without a branch.
    fn offer(&self, ray: Ray<L>, visual: Index<L>, (enters, distance): Entry<L>) {
        let is_nearer = enters & distance.ge(ray.near) & distance.lt(self.bound());
        self.distance.set(is_nearer.select(distance, self.distance.get()));
        self.visual.set(is_nearer.select_int(visual, self.visual.get()));
    }
}

/// Where a visual is.
pub(super) struct Place<L> {
    /// They take a point into the visual's own space.
    pub(super) matrix: Mat3<L>,
    pub(super) offset: Vec3<L>,
    pub(super) sizes: [Real<L>; 2],
}

#[kernel]
impl<L: Lanes> Place<L> {
    pub(super) fn inward(&self, point: Vec3<L>) -> Vec3<L> {
        let [x, y, z] = self.matrix.transpose().rows;
        x.mul_add(point.x, y.mul_add(point.y, z.mul_add(point.z, self.offset)))
    }
}

#[kernel]
impl Ranging {
    pub(super) fn place<L: Lanes>(&self, k: &Packet<'_, L>, visual: Index<L>) -> Place<L> {
        let values = k.get_run::<PLACE>(self.view.places, visual * PLACE);
        let matrix = Mat3 { rows: [values.vec3(0), values.vec3(3), values.vec3(6)] };
        Place { matrix, offset: values.vec3(9), sizes: [values.at(12), values.at(13)] }
    }

    /// One of a visual's [`entry`] numbers.
    pub(super) fn entry<L: Lanes>(&self, k: &Packet<'_, L>, visual: Index<L>, entry: usize) -> Index<L> {
        k.lookup_index(self.geometry.visuals, visual * entry::COUNT + entry)
    }

    /// Tries the visuals that `among` gives for each group.
    pub(super) fn trace<L: Lanes>(
        &self,
        k: &Packet<'_, L>,
        ray: Ray<L>,
        hit: &Hit<'_, L>,
        among: impl Fn(Index<L>) -> Int<L>,
    ) {
        k.repeat(self.view.groups, |group| {
            k.by_value(among(group), |bits| {
                k.each_bit(bits, |bit| self.meet(k, ray, hit, group * GROUP + bit))
            });
        });
    }

    /// Whether anything with a shadow lies within `reach` on a ray whose direction has unit length.
    pub(super) fn is_blocked<L: Lanes>(&self, k: &Packet<'_, L>, ray: Ray<L>, reach: Real<L>) -> Mask<L> {
        k.apart(|k| {
            let hit = Hit { is_shadow: true, ..Hit::new(k, reach) };
            k.repeat(self.view.groups, |group| {
                k.each_bit(k.lead(self.mask(k, group, (self.pattern.strips + 1).into())), |bit| {
                    let visual = group * GROUP + bit;
                    let ball = k.get_run::<BALL>(self.view.balls, visual * BALL);
                    let centre = ball.vec3(0) - ray.origin;
                    let apart = ray.direction.mul_add(-centre.dot(ray.direction).clamp(0.0, reach), centre);
                    let is_near = apart.dot(apart).le(ball.at(3).square() * 1.01);
                    k.when(is_near & hit.visual.get().lt(0), || self.meet(k, ray, &hit, visual));
                });
            });
            hit.visual.get().ge(0)
        })
    }

    fn meet<L: Lanes>(&self, k: &Packet<'_, L>, ray: Ray<L>, hit: &Hit<'_, L>, visual: Index<L>) {
        let (place, kind) = (self.place(k, visual), self.entry(k, visual, entry::KIND));
        let ray = Ray { origin: place.inward(ray.origin), direction: place.matrix * ray.direction, ..ray };
        let [first, second] = place.sizes;
        k.case(kind, kind::PLANE, || hit.offer(ray, visual, shapes::plane(ray, first, second)));
        k.case(kind, kind::BALL, || hit.offer(ray, visual, shapes::ball(ray)));
        k.case(kind, kind::CAPSULE, || hit.offer(ray, visual, shapes::capsule(ray, first)));
        k.case(kind, kind::CYLINDER, || hit.offer(ray, visual, shapes::cylinder(ray)));
        k.case(kind, kind::BOX, || hit.offer(ray, visual, shapes::cuboid(ray)));
        k.case(kind, kind::MESH, || {
            let (distance, triangle) = self.walk(k, ray, hit.bound(), visual, hit.is_shadow);
            hit.offer(ray, visual, (triangle.ge(0), distance));
            hit.triangle.set(triangle.ge(0).select_int(triangle, hit.triangle.get()));
        });
    }
}
