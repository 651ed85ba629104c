//! Geoms as the narrow phase sees them.

use rollcage_kernels::{Ints, Reals, Routine};
use rollcage_scene::Model;
use rollcage_scene::model::Shape;

use super::Variation;
use super::carriers::Carriers;
use super::storage::{Rows, Table};
use super::vectors::{compose, leading, pose_row, row_frame, select};
use crate::math::{Index, K, Mask, Transform, Vec3};

/// A [`Shape`], whichever mesh or field it has.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Plane,
    Field,
    Mesh,
    Sphere,
    Capsule,
    Ellipsoid,
    Cylinder,
    Box,
    Hull,
}

impl Kind {
    pub(super) fn of(shape: Shape) -> Self {
        match shape {
            Shape::Plane => Self::Plane,
            Shape::HeightField(_) => Self::Field,
            Shape::Concave(_) => Self::Mesh,
            Shape::Sphere => Self::Sphere,
            Shape::Capsule => Self::Capsule,
            Shape::Ellipsoid => Self::Ellipsoid,
            Shape::Cylinder => Self::Cylinder,
            Shape::Box => Self::Box,
            Shape::Convex(_) => Self::Hull,
        }
    }
}

/// A geom in some frame.
#[derive(Clone, Copy)]
pub(super) struct Solid {
    pub(super) geom: Index,
    pub(super) kind: Index,
    pub(super) frame: Transform,
    pub(super) size: Vec3,
}

impl Solid {
    /// Whether it is one of `kinds`, given that it is one of `possible`.
    pub(super) fn is(&self, possible: &[Kind], kinds: &[Kind]) -> Mask {
        let both = possible.iter().filter(|kind| kinds.contains(kind));
        if both.clone().count() == possible.len() {
            return true.into();
        }
        both.fold(false.into(), |any, kind| any | self.kind.eq(*kind as usize))
    }
}

/// The tables of all the geoms.
pub(super) struct Solids {
    /// Its kind, its carrier, and its rows of `varied` and `exists`, which are zero if it has none.
    numbers: Table<i32, 4>,
    poses: Table<f64, 12>,
    sizes: Table<f64, 3>,
    /// The sizes that differ between worlds, and where they come from.
    varied: Rows<3>,
    sources: Vec<Reals>,
    /// One where an alternative is the world's own, and which choice and alternative that is.
    exists: Rows<1>,
    alternatives: Vec<(Ints, usize)>,
}

impl Solids {
    pub(super) fn new(
        model: &Model,
        variation: &Variation<'_>,
        carriers: &Carriers,
        routine: &mut Routine,
    ) -> Self {
        let (mut sources, mut alternatives, mut numbers) = (Vec::new(), Vec::new(), Vec::new());
        for (number, geom) in model.geoms.iter().enumerate() {
            let mut row = [Kind::of(geom.shape) as usize, carriers.mount(number).carrier, 0, 0];
            if carriers.mounts[number].is_some() {
                if let Some(Some((source, _))) = variation.sizes.get(number) {
                    sources.push(*source);
                    row[2] = sources.len();
                }
                if let Some([choice, alternative]) = geom.alternative {
                    let key = (variation.choices[choice], alternative);
                    if alternatives.last() != Some(&key) {
                        alternatives.push(key);
                    }
                    row[3] = alternatives.len();
                }
            }
            numbers.push(row);
        }
        Self {
            numbers: Table::ints(routine, numbers),
            poses: Table::reals(
                routine,
                (0..model.geoms.len()).map(|geom| pose_row(&carriers.mount(geom).pose)),
            ),
            sizes: Table::reals(routine, model.geoms.iter().map(|geom| geom.size.into())),
            varied: Rows::new(routine, sources.len() + 1),
            exists: Rows::new(routine, alternatives.len() + 1),
            sources,
            alternatives,
        }
    }

    /// Copies what differs between worlds to where a geom's number can find it.
    pub(super) fn place(&self, k: &K) {
        for (row, source) in self.sources.iter().enumerate() {
            self.varied.set(k, row + 1, k.get_vec3(*source).to_array());
        }
        for (row, (choice, alternative)) in self.alternatives.iter().enumerate() {
            self.exists.set(k, row + 1, [k.get(*choice, 0).eq(*alternative as i32).to_real()]);
        }
    }

    pub(super) fn exists(&self, k: &K, geom: Index) -> Mask {
        if self.alternatives.is_empty() {
            return true.into();
        }
        let row = self.numbers.indices(k, geom)[3];
        row.eq(0) | self.exists.get(k, row)[0].gt(0.0)
    }

    /// Two geoms along the world's axes, and the point of the world that they are measured from. That is
    /// near the second, so that neither loses precision far from the world's origin.
    pub(super) fn pair(&self, k: &K, carriers: &Carriers, geoms: [Index; 2]) -> (Vec3, [Solid; 2]) {
        let origin = carriers.frame(k, self.numbers.indices(k, geoms[1])[1]).position;
        let solids = [0, 1].map(|side| {
            let geom = geoms[side];
            let [kind, carrier, row, _] = self.numbers.indices(k, geom);
            let mut frame = carriers.frame(k, carrier);
            frame.position = if side == 0 { frame.position - origin } else { Vec3::zero() };
            let mut size = self.sizes.vector(k, geom);
            if !self.sources.is_empty() {
                size = select(row.eq(0), size, leading(&self.varied.get(k, row)));
            }
            Solid { geom, kind, frame: compose(&frame, &row_frame(self.poses.row(k, geom))), size }
        });
        (origin, solids)
    }
}
