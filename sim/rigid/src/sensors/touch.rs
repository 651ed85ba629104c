//! Whether a contact is within a touch sensor's zone.

use rollcage_scene::model::{Shape, Site};

use crate::math::{Mask, Real, Vec3};

/// The distances along a ray between which it is inside something.
#[derive(Clone, Copy)]
struct Stretch(Real, Real);

const FAR: f64 = 1e15;

impl Stretch {
    fn and(self, other: Self) -> Self {
        Self(self.0.max(other.0), self.1.min(other.1))
    }

    fn is_ahead(self) -> Mask {
        self.0.max(0.0).le(self.1)
    }
}

/// Whether a ray from `start` meets the site's volume, with both in the site's frame. A soft contact's
/// point may have sunk past a thin zone, so MuJoCo counts it if its normal leads there.
pub(super) fn reaches(site: &Site, start: Vec3, direction: Vec3) -> Mask {
    let size = site.size;
    // Within an ellipsoid about `height` on the z axis. A radius may be infinite.
    let round = |radii: [f64; 3], height: f64| {
        let scale = Vec3::new(1.0 / radii[0], 1.0 / radii[1], 1.0 / radii[2]);
        let (from, along) =
            ((start - Vec3::new(0.0, 0.0, height)).component_mul(scale), direction.component_mul(scale));
        let square = along.dot(along).max(1.0 / FAR);
        let middle = -from.dot(along) / square;
        let nearest = along.mul_add(middle, from);
        let room = 1.0 - nearest.dot(nearest);
        let half = room.lt(0.0).select(-FAR, (room.max(0.0) / square).sqrt());
        Stretch(middle - half, middle + half)
    };
    let slab = |axis: usize, half: f64| {
        round(std::array::from_fn(|other| if other == axis { half } else { f64::INFINITY }), 0.0)
    };
    let cylinder = || round([size.x, size.x, f64::INFINITY], 0.0).and(slab(2, size.y)).is_ahead();
    match site.shape {
        Shape::Box => slab(0, size.x).and(slab(1, size.y)).and(slab(2, size.z)).is_ahead(),
        Shape::Ellipsoid => round(size.into(), 0.0).is_ahead(),
        Shape::Cylinder => cylinder(),
        Shape::Capsule => {
            cylinder() | round([size.x; 3], size.y).is_ahead() | round([size.x; 3], -size.y).is_ahead()
        }
        _ => round([size.x; 3], 0.0).is_ahead(),
    }
}
