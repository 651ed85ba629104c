//! Two geoms that are being tested, and the points that are found.

use crate::collision::solid::Solid;
use crate::collision::storage::{Rows, VectorCell};
use crate::collision::vectors::{FAR, identity, leading, relative};
use crate::math::{K, Mask, Mat3, Real, Transform, Vec3};
use rollcage_kernels::{Cell, Position, Trace};

/// A point of contact in the frame of a [`Meeting`].
#[derive(Clone, Copy)]
pub(in crate::collision) struct Touch {
    /// Midway between the surfaces.
    pub(in crate::collision) position: Vec3,
    /// From the first geom to the second.
    pub(in crate::collision) normal: Vec3,
    pub(in crate::collision) distance: Real,
}

impl Touch {
    /// From a point on the first geom's surface.
    pub(in crate::collision) fn from_first(point: Vec3, normal: Vec3, distance: Real) -> Self {
        Self { position: normal.mul_add(0.5 * distance, point), normal, distance }
    }

    /// From a point on the second geom's surface.
    pub(in crate::collision) fn from_second(point: Vec3, normal: Vec3, distance: Real) -> Self {
        Self { position: normal.mul_add(-0.5 * distance, point), normal, distance }
    }

    /// The same point where `condition` holds, and none elsewhere.
    pub(in crate::collision) fn only(self, condition: Mask) -> Self {
        Self { distance: condition.select(self.distance, FAR), ..self }
    }

    pub(in crate::collision) fn to_row(self) -> [Real; 7] {
        let Self { position, normal, distance } = self;
        [position.x, position.y, position.z, normal.x, normal.y, normal.z, distance]
    }

    pub(in crate::collision) fn from_row([x, y, z, u, v, w, distance]: [Real; 7]) -> Self {
        Self { position: Vec3::new(x, y, z), normal: Vec3::new(u, v, w), distance }
    }
}

/// A candidate's geoms, in a frame that suits their routine.
///
/// A routine puts its points in numbered slots, and each slot that any world of a block fills becomes an
/// entry for the solver. So it puts first the points that are the likeliest to touch.
#[derive(Clone, Copy)]
pub(in crate::collision) struct Meeting<'a> {
    pub(in crate::collision) k: &'a K,
    pub(in crate::collision) solids: [Solid; 2],
    pub(in crate::collision) margin: Real,
    /// Of the precision in use.
    pub(in crate::collision) epsilon: f64,
    /// The frame, as seen from `origin` along the world's axes.
    pub(in crate::collision) frame: Transform,
    pub(in crate::collision) origin: Vec3,
    pub(in crate::collision) slots: &'a Rows<7>,
    pub(in crate::collision) tangent: &'a VectorCell<'a>,
    /// One in the worlds that need the general routine.
    pub(in crate::collision) deferred: &'a Cell<'a, Trace, f64>,
}

impl Meeting<'_> {
    /// The same meeting in the frame of one of its geoms. It must be along the world's axes so far.
    pub(in crate::collision) fn seen_from(&self, side: usize) -> Self {
        let (mut solids, frame) = (self.solids, self.solids[side].frame);
        solids[1 - side].frame = relative(&frame, &solids[1 - side].frame);
        solids[side].frame = identity();
        Self { solids, frame, ..*self }
    }

    /// Keeps a point, if it is within the margin.
    pub(in crate::collision) fn put(&self, slot: impl Position<Trace>, touch: Touch) {
        let position = self.frame.point(touch.position) + self.origin;
        self.slots.set(
            self.k,
            slot,
            Touch { position, normal: self.frame.rotation * touch.normal, ..touch }.to_row(),
        );
    }

    /// Keeps points that share the third axis of `view` as their normal, each a position there and a distance.
    pub(super) fn put_patch(&self, view: &Mat3, points: &[[Real; 4]]) {
        let (turn, origin) = (self.frame.rotation * view.transpose(), self.frame.position);
        let inner = Self { frame: Transform { position: origin, rotation: turn }, ..*self };
        let normal = Vec3::new(0.0, 0.0, 1.0);
        inner.put_all(points.iter().map(|point| Touch {
            position: leading(point),
            normal,
            distance: point[3],
        }));
    }

    /// Leaves the pair to the general routine where `condition` holds.
    pub(super) fn defer(&self, condition: Mask) {
        self.deferred.set(condition.to_real());
    }

    pub(in crate::collision) fn put_all(&self, touches: impl IntoIterator<Item = Touch>) {
        touches.into_iter().enumerate().for_each(|(slot, touch)| self.put(slot, touch));
    }
}
