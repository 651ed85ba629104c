//! Collision detection: which of a model's candidates touch, and where.
//!
//! [`broad`] drops the candidates whose bounds are apart, and [`narrow`] finds the points of the rest.
//! Both are driven by tables, so a routine is recorded once, and only if the model has a use for it.

mod broad;
mod carriers;
mod convex;
mod narrow;
mod solid;
mod spread;
mod storage;
mod terrain;
#[cfg(test)]
mod tests;
mod vectors;

use rollcage_kernels::{Ints, Part, Reals, Routine};
use rollcage_scene::Model;
use rollcage_scene::model::Vector;

use self::broad::Broad;
use self::carriers::Carriers;
use self::narrow::Narrow;
use self::solid::Kind;
use crate::contact::{Candidate, ContactList, Pairs};
use crate::math::{K, Transform};

/// What differs between worlds.
pub(crate) struct Variation<'a> {
    /// By geom: its size in each world, and the greatest that it can be. A hull is scaled along each axis.
    /// The size of a height field or a concave mesh cannot vary.
    pub(crate) sizes: &'a [Option<(Reals, Vector)>],
    /// By [`Model::choices`]: the alternative that a world has.
    pub(crate) choices: &'a [Ints],
}

/// The most entries that one candidate can add to a block's list, and so the most points in one world.
pub(crate) fn most_points(model: &Model, candidate: &Candidate) -> usize {
    narrow::most_points(candidate.geoms.map(|geom| Kind::of(model.geoms[geom].shape)))
}

/// Finds a model's contacts.
pub(crate) struct Detector {
    carriers: Carriers,
    broad: Broad,
    narrow: Narrow,
}

impl Detector {
    /// `pairs` has at least one candidate, and `epsilon` is that of the precision in use.
    pub(crate) fn new(
        model: &Model,
        pairs: &Pairs,
        variation: &Variation<'_>,
        epsilon: f64,
        routine: &mut Routine,
    ) -> Self {
        let carriers = Carriers::new(model, pairs, routine);
        let broad = Broad::new(model, pairs, variation, &carriers, routine);
        let narrow = Narrow::new(model, pairs, variation, &carriers, epsilon, routine);
        Self { carriers, broad, narrow }
    }

    /// Takes in the frame of every body.
    pub(crate) fn place(&self, k: &K, bodies: &[Transform]) {
        self.carriers.place(k, bodies);
        self.broad.place(k, bodies);
        self.narrow.place(k);
    }

    /// The parts that fill `list`, after [`place`](Self::place).
    pub(crate) fn parts(&self, list: &ContactList, routine: &mut Routine) -> Vec<Part> {
        let Self { carriers, broad, narrow } = self;
        vec![
            routine.record("cull", |k| broad.cull(k, carriers)),
            routine.record("collide", |k| narrow.collide(k, carriers, &broad.candidates, list)),
        ]
    }
}
