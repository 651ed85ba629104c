//! The narrow phase: a routine for each kind of pair.

mod boxes;
mod capsule;
mod general;
mod meeting;
mod plane;
mod round;
mod sphere;

use std::collections::BTreeSet;

use rollcage_kernels::{Ints, Routine};
use rollcage_scene::Model;

pub(super) use self::meeting::{Meeting, Touch};
use super::Variation;
use super::carriers::Carriers;
use super::convex::Shapes;
use super::solid::{Kind, Solids};
use super::storage::{Rows, Shortlist, Table, VectorCell};
use super::terrain::{SLOPES, Terrain};
use super::vectors::{FAR, identity};
use crate::contact::{ContactList, Pairs, Point};
use crate::math::{Index, K, Vec3};

pub(super) fn most_points(kinds: [Kind; 2]) -> usize {
    let on_a_face = |kind: Kind| match kind {
        Kind::Sphere | Kind::Ellipsoid => 1,
        Kind::Capsule => 2,
        _ => 4,
    };
    match kinds {
        // A capsule's points on one slope need not lie in a line, since their normals differ a little.
        [Kind::Field | Kind::Mesh, Kind::Capsule] => 4 * SLOPES,
        [Kind::Field | Kind::Mesh, kind] => on_a_face(kind) * SLOPES,
        [Kind::Box, Kind::Box] => 8,
        [first, second] => on_a_face(first).min(on_a_face(second)),
    }
}

/// A piece of code that one or more kinds of pair share.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Method {
    /// One that serves only these kinds.
    Own([Kind; 2]),
    SphereOnTerrain,
    Terrain,
    General,
}

impl Method {
    fn of(kinds: [Kind; 2]) -> Self {
        use Kind::{Box, Capsule, Cylinder, Field, Mesh, Plane, Sphere};
        match kinds {
            [Field | Mesh, Sphere] => Self::SphereOnTerrain,
            [Field | Mesh, _] => Self::Terrain,
            [Plane, _] | [Sphere | Capsule, Sphere | Capsule | Cylinder | Box] | [Box, Box] => {
                Self::Own(kinds)
            }
            _ => Self::General,
        }
    }

    /// Whether a pair of these kinds may come to this method, at once or from its own.
    fn serves(self, kinds: [Kind; 2]) -> bool {
        self == Self::of(kinds)
            || self == Self::General && matches!(kinds, [Kind::Capsule, Kind::Cylinder | Kind::Box])
    }
}

pub(super) struct Narrow {
    solids: Solids,
    shapes: Shapes,
    terrain: Terrain,
    /// The kinds of pair that the model has, and their methods.
    kinds: BTreeSet<[Kind; 2]>,
    methods: Vec<Method>,
    /// By candidate: its geoms, its place in `methods`, its most points and its link.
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
        let methods = Vec::from_iter(kinds.iter().copied().map(Method::of).collect::<BTreeSet<_>>());
        let candidates = pairs.links.iter().enumerate().flat_map(|(number, link)| {
            pairs.candidates[link.candidates.clone()].iter().map(move |candidate| (number, candidate.geoms))
        });
        let candidates = candidates.map(|(link, geoms)| {
            let method = methods.partition_point(|other| *other < Method::of(kinds_of(geoms)));
            [geoms[0], geoms[1], method, most_points(kinds_of(geoms)), link]
        });
        Self {
            solids: Solids::new(model, variation, carriers, routine),
            shapes: Shapes::new(model, carriers, routine),
            terrain: Terrain::new(model, carriers, routine),
            candidates: Table::ints(routine, candidates),
            margins: Table::reals(
                routine,
                pairs.candidates.iter().map(|candidate| [candidate.surface.margin]),
            ),
            epsilon,
            slots: Rows::new(routine, 4 * SLOPES),
            link: routine.ints(1),
            kinds,
            methods,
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
            let [first, second, _, _, link] = self.candidates.indices(k, candidate);
            let before = k.get_for_block(self.link, 0);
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
        let [first, second, method, most, _] = self.candidates.indices(k, candidate);
        let ([margin], epsilon, slots) = (self.margins.row(k, candidate), self.epsilon, &self.slots);
        let (tangent, deferred) = (&VectorCell::new(k, Vec3::zero()), &k.cell(0.0));
        // Each method loads the geoms for itself, so that it pays only for what it reads.
        let meeting = || {
            let (origin, solids) = self.solids.pair(k, carriers, [first, second]);
            Meeting { k, solids, margin, epsilon, frame: identity(), origin, slots, tangent, deferred }
        };
        let distances = slots.column(6);
        k.repeat(most, |slot| k.set(distances, slot, FAR));
        for (number, own) in self.methods.iter().enumerate() {
            k.when(method.eq(number), || match own {
                Method::General => deferred.set(1.0),
                _ => self.run(*own, &meeting()),
            });
        }
        if self.kinds.iter().any(|kinds| Method::General.serves(*kinds)) {
            k.when(deferred.get().gt(0.0), || self.run(Method::General, &meeting()));
        }
        k.repeat(most, |slot| {
            k.when(k.get(distances, slot).lt(margin), || {
                let Touch { position, normal, distance } = Touch::from_row(slots.get(k, slot));
                list.push(k, candidate, &Point { position, normal, distance, tangent: tangent.get() });
            });
        });
    }

    fn run(&self, method: Method, meeting: &Meeting<'_>) {
        let served = self.kinds.iter().filter(|kinds| method.serves(**kinds));
        let kinds = [0, 1]
            .map(|side| Vec::from_iter(served.clone().map(|kinds| kinds[side]).collect::<BTreeSet<_>>()));
        let kinds = kinds.each_ref().map(Vec::as_slice);
        match method {
            Method::Own([Kind::Plane, Kind::Sphere]) => plane::sphere(meeting),
            Method::Own([Kind::Plane, Kind::Capsule]) => plane::capsule(meeting),
            Method::Own([Kind::Plane, Kind::Ellipsoid]) => plane::ellipsoid(meeting),
            Method::Own([Kind::Plane, Kind::Cylinder]) => plane::cylinder(meeting),
            Method::Own([Kind::Plane, Kind::Box]) => plane::block(meeting),
            Method::Own([Kind::Plane, Kind::Hull]) => {
                general::plane_hull(&meeting.seen_from(1), &self.shapes)
            }
            Method::Own([Kind::Sphere, Kind::Sphere]) => round::spheres(meeting),
            Method::Own([Kind::Sphere, Kind::Capsule]) => round::sphere_capsule(meeting),
            Method::Own([Kind::Sphere, Kind::Cylinder]) => sphere::cylinder(&meeting.seen_from(1)),
            Method::Own([Kind::Sphere, Kind::Box]) => sphere::block(&meeting.seen_from(1)),
            Method::Own([Kind::Capsule, Kind::Capsule]) => round::capsules(meeting),
            Method::Own([Kind::Capsule, Kind::Cylinder]) => capsule::cylinder(&meeting.seen_from(1)),
            Method::Own([Kind::Capsule, Kind::Box]) => capsule::block(&meeting.seen_from(1)),
            Method::Own([Kind::Box, Kind::Box]) => boxes::boxes(&meeting.seen_from(0)),
            Method::Own(kinds) => unreachable!("{kinds:?} are not in a candidate's order"),
            Method::SphereOnTerrain | Method::Terrain => self.terrain.collide(meeting, &self.shapes, kinds),
            Method::General => general::convex(&meeting.seen_from(0), &self.shapes, kinds),
        }
    }
}
