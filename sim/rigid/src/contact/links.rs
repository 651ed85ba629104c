//! What the contacts of a link need to know of its two bodies.

use rollcage_kernels::{Reals, Routine, Shared};

use super::{get_vec3, set_vec3};
use crate::Physics;
use crate::kinematics::Kinematics;
use crate::math::{Index, K, Mask, Vec3};
use crate::spatial::Spatial;

/// A motion or a wrench for each of some things, which a loop can index.
#[derive(Clone, Copy)]
pub(crate) struct Spatials([Reals; 6]);

impl Spatials {
    pub(crate) fn new(routine: &mut Routine, len: usize) -> Self {
        Self(std::array::from_fn(|_| routine.reals(len)))
    }

    pub(crate) fn get(&self, k: &K, at: impl Into<Index>) -> Spatial {
        let at = at.into();
        Spatial::from_fn(|row| k.get(self.0[row], at))
    }

    pub(crate) fn set(&self, k: &K, at: impl Into<Index>, value: Spatial) {
        let at = at.into();
        self.0.iter().zip(value.to_array()).for_each(|(field, value)| k.set(*field, at, value));
    }
}

/// A link's quantities are about the origin of its second body's tree.
pub(crate) struct Links {
    sides: [Shared<i32>; 2],
    /// Those that are on either side of a link.
    bodies: Vec<usize>,
    /// Whether any link is between two moving bodies.
    pub(crate) any_coupled: bool,
    origins: [Reals; 3],
    pub(super) velocities: Spatials,
    /// The bodies' accelerations, or a change in them.
    pub(super) accelerations: Spatials,
}

impl Links {
    pub(super) fn new(physics: &Physics, routine: &mut Routine) -> Self {
        let (links, count) = (&physics.pairs.links, physics.model().bodies.len());
        let any_coupled = links.iter().any(|link| link.bodies[0] != 0);
        let mut bodies: Vec<usize> =
            links.iter().flat_map(|link| link.bodies).filter(|body| any_coupled || *body != 0).collect();
        bodies.sort_unstable();
        bodies.dedup();
        Self {
            sides: [0, 1].map(|side| {
                routine.int_table(&links.iter().map(|link| link.bodies[side] as i32).collect::<Vec<_>>())
            }),
            bodies,
            any_coupled,
            origins: std::array::from_fn(|_| routine.reals(count)),
            velocities: Spatials::new(routine, count),
            accelerations: Spatials::new(routine, count),
        }
    }

    pub(crate) fn place(&self, k: &K, kinematics: &Kinematics) {
        for &body in &self.bodies {
            set_vec3(k, &self.origins, body.into(), kinematics.bodies[body].origin);
            self.velocities.set(k, body, kinematics.bodies[body].velocity);
        }
    }

    pub(super) fn accelerate(&self, k: &K, accelerations: &[Spatial]) {
        self.bodies.iter().for_each(|body| self.accelerations.set(k, *body, accelerations[*body]));
    }

    pub(crate) fn body(&self, k: &K, link: Index, side: usize) -> Index {
        k.lookup_index(self.sides[side], link)
    }

    /// Whether both its bodies move.
    pub(crate) fn is_coupled(&self, k: &K, link: Index) -> Mask {
        if self.any_coupled { !self.body(k, link, 0).eq(0) } else { false.into() }
    }

    pub(super) fn origin(&self, k: &K, link: Index) -> Vec3 {
        get_vec3(k, &self.origins, self.body(k, link, 1))
    }

    /// The link's origin, from that of its first body's tree.
    pub(crate) fn shift(&self, k: &K, link: Index) -> Vec3 {
        self.origin(k, link) - get_vec3(k, &self.origins, self.body(k, link, 0))
    }

    /// The motion of its second body, as seen from its first.
    pub(super) fn relative(&self, k: &K, link: Index, motions: &Spatials) -> Spatial {
        let second = motions.get(k, self.body(k, link, 1));
        if !self.any_coupled {
            return second;
        }
        second - motions.get(k, self.body(k, link, 0)).about(self.shift(k, link))
    }
}
