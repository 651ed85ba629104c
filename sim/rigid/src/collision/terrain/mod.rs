//! Height fields and concave meshes, triangle by triangle.

mod bends;
mod cloud;
mod ground;
mod tops;
mod triangle;
mod walk;

use rollcage_kernels::Routine;
use rollcage_scene::Model;

pub(super) use self::cloud::SLOPES;
use self::cloud::{Cloud, Storage};
use self::triangle::{Limits, Triangle};
use self::walk::{Grounds, Region};
use super::carriers::Carriers;
use super::convex::{Convex, Shapes};
use super::narrow::Meeting;
use super::solid::{Kind, Solid};
use super::storage::Int;
use super::vectors::{abs, least, relative, zip};
use crate::math::{Mask, Real, Transform, Vec3};

/// The share of a solid's least half width by which a point must rise above a deeper one's plane to count.
const RISE: f64 = 1e-4;

pub(super) struct Terrain {
    grounds: Grounds,
    storage: Storage,
}

impl Terrain {
    pub(super) fn new(model: &Model, carriers: &Carriers, routine: &mut Routine) -> Self {
        Self { grounds: Grounds::new(model, carriers, routine), storage: Storage::new(routine) }
    }

    /// `kinds` are those that each geom can be. The second is a sphere always or never.
    pub(super) fn collide(&self, meeting: &Meeting<'_>, shapes: &Shapes, kinds: [&[Kind]; 2]) {
        let (k, margin, [ground, solid]) = (meeting.k, meeting.margin, meeting.solids);
        let seen = relative(&ground.frame, &solid.frame);
        let meeting =
            Meeting { frame: Transform { position: solid.frame.position, ..ground.frame }, ..*meeting };
        let solid = Solid { frame: Transform { position: Vec3::zero(), ..seen }, ..solid };
        let (solid, is_field) =
            (Convex { k, solid, kinds: kinds[1], shapes }, ground.is(kinds[0], &[Kind::Field]));

        let (block, radius) = (solid.block(), solid.radius());
        let (scale, slack) =
            (least(block.half) + radius, Real::from(2.0 * meeting.epsilon * self.grounds.extent));
        let width = |direction: Vec3| abs(seen.rotation.transpose() * direction).dot(block.half);
        let half = Vec3::from_fn(|axis| abs(seen.rotation.rows[axis]).dot(block.half) + radius + margin);
        let region = Region { origin: seen.position, center: seen.rotation * block.center, half };
        let wanted = |[a, b, c]: [Vec3; 3]| {
            let normal = (b - a).cross(c - b);
            let is_near =
                ((region.center - a).dot(normal) - width(normal)).lt((radius + margin) * normal.norm());
            if kinds[1] == [Kind::Sphere] {
                return is_near;
            }
            // The plane that faces the triangle's middle often parts the two. What has sunk in stays wanted.
            let middle = seen.rotation.transpose() * ((a + b + c) * (1.0 / 3.0) - region.center);
            let outwards =
                seen.rotation * zip(middle, block.half, |place, half| place - place.clamp(-half, half));
            let nearest = least(Vec3::from_fn(|corner| ([a, b, c][corner] - region.center).dot(outwards)));
            let is_apart = (nearest - width(outwards)).gt((radius + margin + slack) * outwards.norm());
            let inside = seen.rotation * block.inside;
            let [low, high] = [Real::min, Real::max].map(|pick| zip(zip(a, b, pick), c, pick) - inside);
            let is_over = low.x.max(low.y).le(2.0 * slack) & high.x.min(high.y).ge(-2.0 * slack);
            is_near & (!is_apart | is_over & (inside - a).dot(normal).lt(0.0))
        };

        let cloud = Cloud::new(k, &self.storage, margin);
        let touch = |is_found: Mask, corners: [Vec3; 3], number: Int| {
            k.when(is_found, || {
                let triangle = Triangle::new(corners, self.grounds.bends.row(k, number)[0], is_field);
                if kinds[1] == [Kind::Sphere] {
                    let aside = ground.frame.rotation.transpose() * Vec3::new(0.71, 0.43, 0.56);
                    triangle.touch_sphere(&cloud, radius, slack, aside);
                } else {
                    triangle.touch_convex(
                        &cloud,
                        &solid,
                        Limits { margin, scale, slack, epsilon: meeting.epsilon },
                    );
                }
            });
            k.when(!is_found | cloud.is_full(), || {
                cloud.thin(solid.is(&[Kind::Sphere, Kind::Ellipsoid]), scale, scale.mul_add(RISE, slack));
            });
        };
        k.when(self.grounds.may_reach(k, (ground.geom, is_field), &region), || {
            self.grounds.walk(k, (ground.geom, is_field), &region, wanted, touch);
            cloud.each(|slot, touch| meeting.put(slot, touch));
        });
    }
}
