//! The narrow phase: a routine for each kind of pair.

mod meeting;
mod plane;
mod round;

use std::collections::BTreeSet;

use rollcage_kernels::{Ints, Routine};
use rollcage_scene::Model;

use self::meeting::{Meeting, Touch};
use super::Variation;
use super::carriers::Carriers;
use super::solid::{Kind, Solids};
use super::storage::{Rows, Shortlist, Table, VectorCell};
use super::vectors::{FAR, identity};
use crate::contact::{ContactList, Pairs, Point};
use crate::math::{Index, K, Vec3};

/// The most points of any pair.
const SLOTS: usize = 12;

pub(super) fn most_points(kinds: [Kind; 2]) -> usize {
    let on_a_face = |kind: Kind| match kind {
        Kind::Sphere | Kind::Ellipsoid => 1,
        Kind::Capsule => 2,
        _ => 4,
    };
    on_a_face(kinds[0]).min(on_a_face(kinds[1]))
}

pub(super) struct Narrow {
    solids: Solids,
    /// The kinds of pair that the model has.
    kinds: Vec<[Kind; 2]>,
    /// By candidate: its geoms, its place in `kinds`, its most points and its link.
    candidates: Table<i32, 5>,
    margins: Table<f64, 1>,
    epsilon: f64,
    slots: Rows<7>,
    /// The link that the block is at.
    link: Ints,
}

impl Narrow {
    pub(super) fn new(
        model: &Model,
        pairs: &Pairs,
        variation: &Variation<'_>,
        carriers: &Carriers,
        epsilon: f64,
        routine: &mut Routine,
    ) -> Self {
        let kinds_of = |geoms: [usize; 2]| geoms.map(|geom| Kind::of(model.geoms[geom].shape));
        let kinds: BTreeSet<_> = pairs.candidates.iter().map(|candidate| kinds_of(candidate.geoms)).collect();
        let kinds: Vec<_> = kinds.into_iter().collect();
        let candidates = pairs.links.iter().enumerate().flat_map(|(number, link)| {
            pairs.candidates[link.candidates.clone()].iter().map(move |candidate| (number, candidate.geoms))
        });
        let candidates = candidates.map(|(link, geoms)| {
            let own = kinds_of(geoms);
            [geoms[0], geoms[1], kinds.partition_point(|other| *other < own), most_points(own), link]
        });
        Self {
            solids: Solids::new(model, variation, carriers, routine),
            candidates: Table::ints(routine, candidates),
            margins: Table::reals(
                routine,
                pairs.candidates.iter().map(|candidate| [candidate.surface.margin]),
            ),
            epsilon,
            slots: Rows::new(routine, SLOTS),
            link: routine.ints(1),
            kinds,
        }
    }

    pub(super) fn place(&self, k: &K) {
        self.solids.place(k);
    }

    /// Fills `list` with the points of the candidates that culling has left.
    pub(super) fn collide(&self, k: &K, carriers: &Carriers, candidates: &Shortlist, list: &ContactList) {
        list.clear(k);
        k.set_for_block(self.link, 0, 0);
        candidates.each(k, |candidate, present| {
            let ([first, second, _, _, link], before) =
                (self.candidates.indices(k, candidate), k.get_for_block(self.link, 0));
            k.when(before.lt(link), || {
                list.close(k, before);
                k.set_for_block(self.link, 0, link);
            });
            let exists = self.solids.exists(k, first) & self.solids.exists(k, second);
            k.when(present & exists, || self.test(k, carriers, candidate, list));
        });
        list.close(k, k.get_for_block(self.link, 0));
    }

    fn test(&self, k: &K, carriers: &Carriers, candidate: Index, list: &ContactList) {
        let [first, second, kind, most, _] = self.candidates.indices(k, candidate);
        let [margin] = self.margins.row(k, candidate);
        let tangent = VectorCell::new(k, Vec3::zero());
        // Each routine loads the geoms for itself, so that it pays only for what it reads.
        let meeting = || {
            let (origin, solids) = self.solids.pair(k, carriers, [first, second]);
            let (epsilon, slots) = (self.epsilon, &self.slots);
            Meeting { k, solids, margin, epsilon, frame: identity(), origin, slots, tangent: &tangent }
        };
        let distances = self.slots.column(6);
        k.repeat(most, |slot| k.set(distances, slot, FAR));
        for (number, kinds) in self.kinds.iter().enumerate() {
            k.when(kind.eq(number), || self.run(*kinds, &meeting()));
        }
        k.repeat(most, |slot| {
            k.when(k.get(distances, slot).lt(margin), || {
                let Touch { position, normal, distance } = Touch::from_row(self.slots.get(k, slot));
                list.push(k, candidate, &Point { position, normal, distance, tangent: tangent.get() });
            });
        });
    }

    fn run(&self, kinds: [Kind; 2], meeting: &Meeting<'_>) {
        match kinds {
            [Kind::Plane, Kind::Sphere] => plane::sphere(meeting),
            [Kind::Plane, Kind::Capsule] => plane::capsule(meeting),
            [Kind::Plane, Kind::Ellipsoid] => plane::ellipsoid(meeting),
            [Kind::Plane, Kind::Cylinder] => plane::cylinder(meeting),
            [Kind::Plane, Kind::Box] => plane::block(meeting),
            [Kind::Sphere, Kind::Sphere] => round::spheres(meeting),
            [Kind::Sphere, Kind::Capsule] => round::sphere_capsule(meeting),
            [Kind::Capsule, Kind::Capsule] => round::capsules(meeting),
            _ => {}
        }
    }
}
