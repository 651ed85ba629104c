//! The distance between two convex solids, or the depth of their overlap.
//!
//! Every direction gives a plane that supports their difference, and the answer is the plane nearest the
//! origin. The search is GJK towards a target that never enters the difference: it starts outside on a
//! ray from the origin, and slides in as far as each plane allows. If it reaches the origin the solids are
//! apart, and the rest is plain GJK. If it lands on the surface, the next ray is along the best normal so
//! far, until that gains nothing. So a triangle is all the state there is, where EPA would need a mesh.
//!
//! The first ray comes from a point inside the difference. That keeps the depth within a bounded multiple
//! of the least, so a graze is never taken for a deep overlap.

use super::simplex::Simplex;
use crate::collision::storage::VectorCell;
use crate::collision::vectors::{FAR, NOTHING, select, unit, unit_or};
use crate::math::{K, Real, Vec3};

const STEPS: usize = 96;

pub(in crate::collision) struct Search {
    /// A unit vector that is likely to be the normal.
    pub(in crate::collision) guess: Vec3,
    /// From a point inside the first solid to one inside the second.
    pub(in crate::collision) between: Vec3,
    /// The search ends once the solids are known to be this far apart.
    pub(in crate::collision) reach: Real,
    /// No point of one is farther than this from a point of the other.
    pub(in crate::collision) extent: Real,
    /// The smaller one's least half width.
    pub(in crate::collision) scale: Real,
    pub(in crate::collision) epsilon: f64,
}

pub(in crate::collision) struct Separation {
    /// From the first solid to the second.
    pub(in crate::collision) normal: Vec3,
    pub(in crate::collision) distance: Real,
    /// The first one's nearest or deepest point.
    pub(in crate::collision) witness: Vec3,
}

impl Search {
    /// `supports` gives the first solid's farthest point in a direction, and the second's in the opposite one.
    pub(in crate::collision) fn run(&self, k: &K, supports: impl Fn(Vec3) -> [Vec3; 2]) -> Separation {
        let tolerance = (2.0 * self.epsilon).max(1e-11) * self.extent;
        // The nudge keeps the first ray off the edges of a symmetric arrangement.
        let ray =
            VectorCell::new(k, unit(Vec3::new(0.0031, 0.0047, 0.0083).mul_add(self.scale, self.between)));
        let (direction, normal) = (VectorCell::new(k, self.guess), VectorCell::new(k, self.guess));
        let (along, depth) = (k.cell(self.extent), k.cell(FAR));
        // The depth when the ray was last aimed, and the gap to the target in the step before.
        let (aimed, remaining) = (k.cell(FAR), k.cell(FAR));
        let (simplex, witness) = (Simplex::new(k), VectorCell::new(k, Vec3::zero()));

        k.repeat(STEPS, |step| {
            let [first, second] = supports(direction.get());
            let height = (first - second).dot(direction.get());
            normal.set(select(height.lt(depth.get()), direction.get(), normal.get()));
            depth.set(height.min(depth.get()));
            k.exit_when(!height.gt(-self.reach));

            let slant = direction.get().dot(ray.get());
            let allowed = height.le(0.0).select(0.0, slant.gt(0.0).select(height / slant.max(NOTHING), FAR));
            let has_moved = allowed.lt(along.get());
            along.set(allowed.min(along.get()));
            let [gap, source] =
                simplex.add([first - second, first], step.eq(0), ray.get() * along.get(), self.epsilon);
            let (onwards, length) = unit_or(gap, normal.get());

            let is_nearer = has_moved | length.lt(remaining.get());
            witness.set(select(is_nearer, source, witness.get()));

            let is_apart = depth.get().lt(0.0);
            let is_settled = is_apart & !has_moved & (remaining.get() + height).le(tolerance);
            let has_landed = length.le(tolerance) | is_settled | !is_nearer;
            k.exit_when(has_landed & (is_apart | (aimed.get() - depth.get()).le(tolerance)));
            ray.set(select(has_landed, normal.get(), ray.get()));
            along.set(has_landed.select(depth.get(), along.get()));
            aimed.set(has_landed.select(depth.get(), aimed.get()));
            direction.set(select(has_landed, normal.get(), onwards));
            remaining.set(has_landed.select(FAR, length));
        });
        Separation { normal: normal.get(), distance: -depth.get(), witness: witness.get() }
    }
}
