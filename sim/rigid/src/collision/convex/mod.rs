//! What any two convex solids need: a search for their normal, and the overlap of their faces.

mod face;
mod hull;
mod layout;
mod search;
mod shape;
mod simplex;

use std::f64::consts::TAU;

use rollcage_kernels::Routine;
use rollcage_scene::Model;

use self::face::Face;
pub(super) use self::face::{bearing, block_face, overlap, polygon};
use self::hull::Hulls;
use self::layout::CORNERS;
pub(super) use self::search::{Search, Separation};
pub(super) use self::shape::Convex;
use super::carriers::Carriers;
use super::spread::{Run, Sequence, spread};
use super::storage::{Rows, Table};
use super::vectors::{FAR, axis};
use crate::math::{K, Mask, Real, Vec3};

/// The share of the smaller solid's least half width by which faces may miss the deepest point.
const SHALLOWER: f64 = 0.001;

/// The tables and scratch of convex shapes.
pub(super) struct Shapes {
    pub(super) hulls: Hulls,
    /// The cosine and sine of each corner of a cylinder's cap. The last is at zero.
    circle: Table<f64, 2>,
    /// For each of two faces.
    pub(super) edges: [Rows<9>; 2],
    corners: [Rows<4>; 2],
}

impl Shapes {
    pub(super) fn new(model: &Model, carriers: &Carriers, routine: &mut Routine) -> Self {
        let angles = (1..=CORNERS).map(|corner| TAU * corner as f64 / CORNERS as f64);
        Self {
            hulls: Hulls::new(model, carriers, routine),
            circle: Table::reals(routine, angles.map(|angle| [angle.cos(), angle.sin()])),
            edges: [(); 2].map(|()| Rows::new(routine, CORNERS)),
            corners: [(); 2].map(|()| Rows::new(routine, CORNERS)),
        }
    }

    /// Up to four points of two faces, in their view. `witness` is the first solid's deepest point there, at
    /// `distance` from the second. If it is known, it stands in where the faces have nothing as deep.
    pub(super) fn patch(
        &self,
        k: &K,
        faces: &[Face<'_>; 2],
        (witness, is_known): (Vec3, Mask),
        distance: Real,
        margin: Real,
        scale: Real,
    ) -> [[Real; 4]; 4] {
        let mut corners = overlap(k, faces, distance, Some(&self.corners));
        let mut deepest = [Real::from(FAR)];
        corners.fold(k, &mut deepest, &|deepest, corner| deepest[0] = deepest[0].min(corner[3]));
        let is_missed = is_known & deepest[0].gt(scale.mul_add(SHALLOWER, distance).min(margin));
        corners.push(Run::One([
            witness.x,
            witness.y,
            distance.mul_add(0.5, witness.z),
            is_missed.select(distance, FAR),
        ]));
        spread(k, &corners, axis(2), margin, scale)
    }
}
