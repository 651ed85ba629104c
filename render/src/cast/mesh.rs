//! A packet's walk through a mesh's tree.

use rollcage_kernels::{Index, Int, Lanes, Mask, Packet, Real, Vec3, kernel};

use super::shapes::inverse;
use super::trace::Ray;
use super::{Ranging, thrice};
use crate::assets::geometry::{DEPTH, TRIANGLE, entry};

/// The share of a distance by which boxes are widened, so that rounding loses no hit on their faces.
const PADDING: f64 = 1e-6;
/// The share of a triangle by which it is widened, in case a fused product rounds its two sides differently.
const OVERLAP: f64 = 2e-5;

/// A ray as the origin of a plane that is square to it. A corner has the same place there for every triangle
/// that shares it, so no ray slips between two.
#[derive(Clone, Copy)]
pub(super) struct Sight<L> {
    axes: [Vec3<L>; 2],
    offsets: [Real<L>; 2],
}

#[kernel]
impl<L: Lanes> Sight<L> {
    pub(super) fn new(Ray { origin, direction: d, .. }: Ray<L>) -> Self {
        let first = d.x.abs().gt(d.z.abs()).select_vec3(Vec3::new(-d.y, d.x, 0.0), Vec3::new(0.0, -d.z, d.y));
        let second = d.cross(first);
        Self { axes: [first, second], offsets: [-first.dot(origin), -second.dot(origin)] }
    }

    fn along(self, axis: usize, point: Vec3<L>) -> Real<L> {
        let Vec3 { x, y, z } = self.axes[axis];
        x.mul_add(point.x, y.mul_add(point.y, z.mul_add(point.z, self.offsets[axis])))
    }
}

/// A triangle, as a ray sees it.
pub(super) struct Facet<L> {
    pub(super) corners: [Vec3<L>; 3],
    /// The corners' places in the plane of the [`Sight`].
    x: Vec3<L>,
    y: Vec3<L>,
    /// Twice the areas that the ray cuts it into, and their sum. They are negative from the front.
    areas: Vec3<L>,
    sum: Real<L>,
}

#[kernel]
impl<L: Lanes> Facet<L> {
    pub(super) fn new(sight: Sight<L>, corners: [Vec3<L>; 3]) -> Self {
        let x = Vec3::from_fn(|corner| sight.along(0, corners[corner]));
        let y = Vec3::from_fn(|corner| sight.along(1, corners[corner]));
        let areas = x.cross(y);
        Self { corners, x, y, areas, sum: areas.x + areas.y + areas.z }
    }

    /// Whether the ray's line goes through it.
    fn is_pierced(&self) -> Mask<L> {
        let Vec3 { x, y, z } = self.areas;
        let (least, most) = (x.min(y).min(z), x.max(y).max(z));
        (most.mul_add(OVERLAP, least) * least.mul_add(OVERLAP, most)).ge(0.0)
    }

    /// Whether its areas are more than rounding, which they are not when it is seen edge on.
    fn is_seen(&self) -> Mask<L> {
        let (x, y) = (self.x, self.y);
        self.sum.abs().gt(((x.y * y.z).abs() + (x.z * y.x).abs() + (x.x * y.y).abs()).mul_add(1e-6, 1e-30))
    }

    /// The weights of its corners where the ray goes through.
    pub(super) fn weights(&self) -> Vec3<L> {
        self.areas * (1.0 / self.sum.eq(0.0).select(1.0, self.sum))
    }
}

#[kernel]
impl Ranging {
    /// The distance and the number of a visual's nearest triangle before `far`, or −1, on a ray in the visual's
    /// own space. For a shadow any triangle will do.
    pub(super) fn walk<L: Lanes>(
        &self,
        k: &Packet<'_, L>,
        ray: Ray<L>,
        far: Real<L>,
        visual: Index<L>,
        is_shadow: bool,
    ) -> (Real<L>, Int<L>) {
        k.apart(|k| {
            let (geometry, root, Ray { origin, direction, near }) =
                (self.geometry, self.entry(k, visual, entry::ROOT), ray);
            let whole = k.lookup_run::<6>(geometry.boxes, root * 6);
            let size = (whole.vec3(3) - whole.vec3(0)).dot(thrice(1.0));
            let padding = thrice((origin.x.abs() + origin.y.abs() + origin.z.abs() + size) * PADDING);
            let pace = Vec3::new(inverse(direction.x), inverse(direction.y), inverse(direction.z));
            let (to_low, to_high) =
                (-(origin + padding).component_mul(pace), -(origin - padding).component_mul(pace));
            let (sight, along) = (Sight::new(ray), direction * (1.0 / direction.dot(direction)));
            let two_sided = self.entry(k, visual, entry::TWO_SIDED).eq(1);
            let (distance, found) = (k.cell(far), k.int_cell(-1));

            let (stack, top, backward) = (k.cursors::<{ DEPTH + 1 }>(), k.cursors(), k.cursors::<3>());
            backward.set(0, k.lead(direction.x.lt(0.0).select_int(1, 0)));
            backward.set(1, k.lead(direction.y.lt(0.0).select_int(1, 0)));
            backward.set(2, k.lead(direction.z.lt(0.0).select_int(1, 0)));
            stack.set(0, root);
            k.follow(&top, geometry.nodes, |level| {
                let node = stack.get(level);
                top.set(0, level - 1);
                let first = k.lookup_index(geometry.links, node * 3);
                let count = k.lookup_index(geometry.links, node * 3 + 1);
                let corners = k.lookup_run::<6>(geometry.boxes, node * 6);
                let (low, high) =
                    (scaled(corners.vec3(0), pace, to_low), scaled(corners.vec3(3), pace, to_high));
                let enters = low.x.min(high.x).max(low.y.min(high.y)).max(low.z.min(high.z).max(near));
                let leaves =
                    low.x.max(high.x).min(low.y.max(high.y)).min(low.z.max(high.z).min(distance.get()));
                k.when(enters.le(leaves) & (found.get().lt(0) | !is_shadow), || {
                    k.case(count, 0, || {
                        let side = backward.get(k.lookup_index(geometry.links, node * 3 + 2));
                        stack.set(level, first + 1 - side);
                        stack.set(level + 1, first + side);
                        top.set(0, level + 1);
                    });
                    k.repeat(count, |place| {
                        let values = k.lookup_run::<TRIANGLE>(geometry.triangles, (first + place) * TRIANGLE);
                        let facet = Facet::new(sight, [values.vec3(0), values.vec3(3), values.vec3(6)]);
                        k.when(facet.is_pierced(), || {
                            let is_facing =
                                facet.sum.lt(0.0) | (two_sided & values.at(9).gt(0.0)) | is_shadow;
                            let ([a, b, c], weights) = (facet.corners, facet.weights());
                            let here =
                                (b - a).mul_add(weights.y, (c - a).mul_add(weights.z, a - origin)).dot(along);
                            let is_nearer =
                                is_facing & facet.is_seen() & here.ge(near) & here.lt(distance.get());
                            distance.set(is_nearer.select(here, distance.get()));
                            found.set(is_nearer.select_int(first + place, found.get()));
                        });
                    });
                });
            });
            (distance.get(), found.get())
        })
    }
}

/// `point × factor + addend`, axis by axis.
#[kernel]
fn scaled<L: Lanes>(point: Vec3<L>, factor: Vec3<L>, addend: Vec3<L>) -> Vec3<L> {
    Vec3::new(
        point.x.mul_add(factor.x, addend.x),
        point.y.mul_add(factor.y, addend.y),
        point.z.mul_add(factor.z, addend.z),
    )
}
