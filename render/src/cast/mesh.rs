//! A packet's walk through a mesh's tree.

use rollcage_kernels::{Index, Lanes, Mask, Packet, Real, Vec3, kernel};

use super::shapes::inverse;
use super::trace::{Hit, Ray};
use super::{Ranging, three, thrice};
use crate::assets::geometry::{DEPTH, entry};

/// The share of a distance by which boxes are widened, so that rounding loses no hit on their faces.
const PADDING: f64 = 1e-6;
/// The share of a triangle by which it is widened, in case a fused product rounds its two sides differently.
const OVERLAP: f64 = 1e-5;

/// A ray as the origin of a plane that is square to it. A corner has the same place there for every triangle
/// that shares it, so no ray slips between two.
#[derive(Clone, Copy)]
struct Sight<L> {
    axes: [Vec3<L>; 2],
    offsets: [Real<L>; 2],
}

#[kernel]
impl<L: Lanes> Sight<L> {
    fn new(Ray { origin, direction: d, .. }: Ray<L>) -> Self {
        let first = d.x.abs().gt(d.z.abs()).select_vec3(Vec3::new(-d.y, d.x, 0.0), Vec3::new(0.0, -d.z, d.y));
        let second = d.cross(first);
        Self { axes: [first, second], offsets: [-first.dot(origin), -second.dot(origin)] }
    }

    fn along(self, axis: usize, point: Vec3<L>) -> Real<L> {
        let Vec3 { x, y, z } = self.axes[axis];
        x.mul_add(point.x, y.mul_add(point.y, z.mul_add(point.z, self.offsets[axis])))
    }
}

#[kernel]
impl Ranging {
    /// Tries the triangles of a visual, on a ray in its own space.
    pub(super) fn walk<L: Lanes>(&self, k: &Packet<'_, L>, ray: Ray<L>, hit: &Hit<'_, L>, visual: Index<L>) {
        let (geometry, root) = (&self.geometry, self.entry(k, visual, entry::ROOT));
        let (origin, direction, whole) =
            (ray.origin, ray.direction, k.lookup_run::<6>(geometry.boxes, root * 6));
        let size = whole[3] - whole[0] + (whole[4] - whole[1]) + (whole[5] - whole[2]);
        let padding = thrice((origin.x.abs() + origin.y.abs() + origin.z.abs() + size) * PADDING);
        let pace = Vec3::new(inverse(direction.x), inverse(direction.y), inverse(direction.z));
        let (to_low, to_high) =
            (-(origin + padding).component_mul(pace), -(origin - padding).component_mul(pace));
        let (sight, two_sided) = (Sight::new(ray), self.entry(k, visual, entry::TWO_SIDED).eq(1));

        let (stack, top, backward) = (k.cursors::<{ DEPTH + 1 }>(), k.cursors(), k.cursors::<3>());
        backward.set(0, k.lead(direction.x.lt(0.0).select_int(1, 0)));
        backward.set(1, k.lead(direction.y.lt(0.0).select_int(1, 0)));
        backward.set(2, k.lead(direction.z.lt(0.0).select_int(1, 0)));
        stack.set(0, root);
        k.follow(&top, geometry.nodes, |level| {
            let node = stack.get(level);
            top.set(0, level - 1);
            let corners: [Real<L>; 6] = k.lookup_run(geometry.boxes, node * 6);
            let (mut enters, mut leaves) = (ray.near, hit.distance.get());
            for axis in 0..3 {
                let low = corners[axis].mul_add(pace.to_array()[axis], to_low.to_array()[axis]);
                let high = corners[axis + 3].mul_add(pace.to_array()[axis], to_high.to_array()[axis]);
                (enters, leaves) = (enters.max(low.min(high)), leaves.min(low.max(high)));
            }
            k.when(enters.le(leaves), || {
                let first = k.lookup_index(geometry.links, node * 3);
                let count = k.lookup_index(geometry.links, node * 3 + 1);
                k.case(count, 0, || {
                    let side = backward.get(k.lookup_index(geometry.links, node * 3 + 2));
                    stack.set(level, first + 1 - side);
                    stack.set(level + 1, first + side);
                    top.set(0, level + 1);
                });
                k.repeat(count, |place| {
                    self.triangle(k, (ray, sight), hit, [visual, first + place], two_sided)
                });
            });
        });
    }

    fn triangle<L: Lanes>(
        &self,
        k: &Packet<'_, L>,
        (ray, sight): (Ray<L>, Sight<L>),
        hit: &Hit<'_, L>,
        [visual, triangle]: [Index<L>; 2],
        two_sided: Mask<L>,
    ) {
        let values: [Real<L>; 10] = k.lookup_run(self.geometry.triangles, triangle * 10);
        let corners = [three(&values, 0), three(&values, 3), three(&values, 6)];
        let x = Vec3::from_fn(|corner| sight.along(0, corners[corner]));
        let y = Vec3::from_fn(|corner| sight.along(1, corners[corner]));
        // Twice the areas that the ray cuts the triangle into. They are negative from the front.
        let areas = x.cross(y);
        let sum = areas.x + areas.y + areas.z;
        let slack = sum.abs() * OVERLAP;
        let has_back = (two_sided & values[9].gt(0.0)) | hit.is_shadow;
        let from_front = areas.x.max(areas.y).max(areas.z).le(slack);
        let from_back = areas.x.min(areas.y).min(areas.z).ge(-slack) & has_back;
        k.when(from_front | from_back, || {
            // Edge on, the areas are rounding alone.
            let is_seen = sum
                .abs()
                .gt(((x.y * y.z).abs() + (x.z * y.x).abs() + (x.x * y.y).abs()).mul_add(1e-6, 1e-30));
            let ([a, b, c], weights) = (corners, areas * (1.0 / is_seen.select(sum, 1.0)));
            let point = (b - a).mul_add(weights.y, (c - a).mul_add(weights.z, a - ray.origin));
            let distance = point.dot(ray.direction) / ray.direction.dot(ray.direction);
            if !hit.is_shadow {
                let is_nearer = is_seen & hit.is_nearer(ray, distance);
                hit.triangle.set(is_nearer.select_int(triangle, hit.triangle.get()));
                hit.weights.set(is_nearer.select_vec3(weights, hit.weights.get()));
                hit.normal.set(is_nearer.select_vec3((b - a).cross(c - a), hit.normal.get()));
            }
            hit.offer(ray, visual, (is_seen, distance));
        });
    }
}
