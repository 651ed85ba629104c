//! Finding the nearest visual on a ray.

use rollcage_kernels::{Cell, Index, Int, Lanes, Mask, Mat3, Packet, Real, Vec3, kernel};

use super::shapes::{self, Entry};
use super::{Ranging, Variable, three};
use crate::assets::geometry::{entry, kind};
use crate::view::{BALL, GROUP, PLACE};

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
    /// For a mesh: the triangle, the weights of its corners, and its normal in the mesh's space at any length.
    pub(super) triangle: Cell<'k, L, i32>,
    pub(super) weights: Variable<'k, L>,
    pub(super) normal: Variable<'k, L>,
    /// Whether any hit will do, so that the first one ends the search.
    pub(super) is_shadow: bool,
}

#[kernel]
impl<'k, L: Lanes> Hit<'k, L> {
    pub(super) fn new(k: &'k Packet<'_, L>, far: Real<L>) -> Self {
        let (weights, normal) = (Variable::new(k, Vec3::zero()), Variable::new(k, Vec3::zero()));
        Self {
            distance: k.cell(far),
            visual: k.int_cell(-1),
            triangle: k.int_cell(0),
            weights,
            normal,
            is_shadow: false,
        }
    }

    pub(super) fn is_nearer(&self, ray: Ray<L>, distance: Real<L>) -> Mask<L> {
        distance.ge(ray.near) & distance.lt(self.distance.get())
    }

    /// Takes a hit if it is nearer than the last, without a branch.
    pub(super) fn offer(&self, ray: Ray<L>, visual: Index<L>, (enters, distance): Entry<L>) {
        let is_nearer = enters & self.is_nearer(ray, distance);
        self.distance.set(
            is_nearer.select(if self.is_shadow { (-1.0).into() } else { distance }, self.distance.get()),
        );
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
        let values: [Real<L>; PLACE] = k.get_run(self.view.places, visual * PLACE);
        let matrix = Mat3 { rows: [three(&values, 0), three(&values, 3), three(&values, 6)] };
        Place { matrix, offset: three(&values, 9), sizes: [values[12], values[13]] }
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
        let hit = Hit { is_shadow: true, ..Hit::new(k, reach) };
        k.repeat(self.view.groups, |group| {
            k.each_bit(k.lead(self.mask(k, group, (self.pattern.strips + 1).into())), |bit| {
                let visual = group * GROUP + bit;
                let [x, y, z, radius] = k.get_run(self.view.balls, visual * BALL);
                let (centre, left) = (Vec3::new(x, y, z) - ray.origin, hit.distance.get());
                let apart = ray.direction.mul_add(-centre.dot(ray.direction).min(left).max(0.0), centre);
                k.when(apart.dot(apart).le(radius.square() * 1.01) & left.gt(0.0), || {
                    self.meet(k, ray, &hit, visual)
                });
            });
        });
        hit.visual.get().ge(0)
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
        k.case(kind, kind::MESH, || self.walk(k, ray, hit, visual));
    }
}
