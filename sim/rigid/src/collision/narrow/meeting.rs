//! Two geoms that are being tested, and the points that are found.

use crate::collision::solid::Solid;
use crate::collision::storage::{Rows, VectorCell};
use crate::collision::vectors::{FAR, identity, relative};
use crate::math::{K, Mask, Real, Transform, Vec3};
use rollcage_kernels::{Position, Trace};

/// A point of contact in the frame of a [`Meeting`].
#[derive(Clone, Copy)]
pub(super) struct Touch {
    /// Midway between the surfaces.
    pub(super) position: Vec3,
    /// From the first geom to the second.
    pub(super) normal: Vec3,
    pub(super) distance: Real,
}

impl Touch {
    /// From a point on the first geom's surface.
    pub(super) fn from_first(point: Vec3, normal: Vec3, distance: Real) -> Self {
        Self { position: normal.mul_add(0.5 * distance, point), normal, distance }
    }

    /// From a point on the second geom's surface.
    pub(super) fn from_second(point: Vec3, normal: Vec3, distance: Real) -> Self {
        Self { position: normal.mul_add(-0.5 * distance, point), normal, distance }
    }

    /// The same point where `condition` holds, and none elsewhere.
    pub(super) fn only(self, condition: Mask) -> Self {
        Self { distance: condition.select(self.distance, FAR), ..self }
    }

    pub(super) fn to_row(self) -> [Real; 7] {
        let Self { position, normal, distance } = self;
        [position.x, position.y, position.z, normal.x, normal.y, normal.z, distance]
    }

    pub(super) fn from_row([x, y, z, u, v, w, distance]: [Real; 7]) -> Self {
        Self { position: Vec3::new(x, y, z), normal: Vec3::new(u, v, w), distance }
    }
}

/// A candidate's geoms, in a frame that suits their routine.
///
/// A routine puts its points in numbered slots, and each slot that any world of a block fills becomes an
/// entry for the solver. So it puts first the points that are the likeliest to touch.
#[derive(Clone, Copy)]
pub(super) struct Meeting<'a> {
    pub(super) k: &'a K,
    pub(super) solids: [Solid; 2],
    pub(super) margin: Real,
    /// Of the precision in use.
    pub(super) epsilon: f64,
    /// The frame, as seen from `origin` along the world's axes.
    pub(super) frame: Transform,
    pub(super) origin: Vec3,
    pub(super) slots: &'a Rows<7>,
    pub(super) tangent: &'a VectorCell<'a>,
}

impl Meeting<'_> {
    /// The same meeting in the frame of one of its geoms. It must be along the world's axes so far.
    pub(super) fn seen_from(&self, side: usize) -> Self {
        let (mut solids, frame) = (self.solids, self.solids[side].frame);
        solids[1 - side].frame = relative(&frame, &solids[1 - side].frame);
        solids[side].frame = identity();
        Self { solids, frame, ..*self }
    }

    /// Keeps a point, if it is within the margin.
    pub(super) fn put(&self, slot: impl Position<Trace>, touch: Touch) {
        let position = self.frame.point(touch.position) + self.origin;
        self.slots.set(
            self.k,
            slot,
            Touch { position, normal: self.frame.rotation * touch.normal, ..touch }.to_row(),
        );
    }

    pub(super) fn put_all(&self, touches: impl IntoIterator<Item = Touch>) {
        touches.into_iter().enumerate().for_each(|(slot, touch)| self.put(slot, touch));
    }
}
