//! The contacts' share of the Hessian, and Newton's direction.
//!
//! A contact with the ground resists a body's acceleration as an inertia would, so it is added up the
//! tree like one, and the Hessian keeps the mass matrix's sparsity. Only where two moving
//! bodies press on each other does it take the slower way of [`Coupling`].

use rollcage_kernels::{Device, Reals, Routine};

use super::coupling::Coupling;
use crate::Physics;
use crate::contact::Contacts;
use crate::linear::Symmetric;
use crate::math::{K, Mask, Real, load, store, sum_of_products};
use crate::parameters::World;
use crate::spatial::{Resistance, Spatial};

pub(super) struct Hessian {
    /// The bodies that can touch the ground, and by body the resistance of those contacts.
    grounded: Vec<usize>,
    resistances: [Reals; Resistance::VALUES],
    coupling: Option<Coupling>,
    /// The direction, and then the slope along it.
    result: Reals,
    epsilon: f64,
}

impl Hessian {
    pub(super) fn new(physics: &Physics, device: &Device, routine: &mut Routine) -> Self {
        let links = physics.pairs.links.iter();
        let grounded: Vec<usize> =
            links.filter(|link| link.bodies[0] == 0).map(|link| link.bodies[1]).collect();
        let bodies = grounded.last().map_or(1, |last| last + 1);
        Self {
            grounded,
            resistances: std::array::from_fn(|_| routine.reals(bodies | 1)),
            coupling: Coupling::new(physics, device, routine),
            result: routine.reals(physics.model().nv() + 1),
            epsilon: device.epsilon(),
        }
    }

    pub(super) fn begin(&self, k: &K) {
        self.coupling.iter().for_each(|coupling| coupling.begin(k));
    }

    pub(super) fn place(&self, k: &K, axes: &[Spatial]) {
        self.coupling.iter().for_each(|coupling| coupling.place(k, axes));
    }

    /// Forgets the last step's contacts.
    pub(super) fn clear(&self, k: &K) {
        for field in &self.resistances {
            self.grounded.iter().for_each(|body| k.set(*field, *body, 0.0));
        }
    }

    /// Takes in the contacts' resistance. Returns the worlds that take the way of [`Coupling`].
    pub(super) fn gather(&self, k: &K, contacts: &Contacts, step: Real) -> Mask {
        let (links, any) = (&contacts.links, k.int_cell(0));
        contacts.resist(k, step, |link, resistance, is_active| {
            let is_coupled = links.is_coupled(k, link);
            k.when(!is_coupled, || {
                let body = links.body(k, link, 1);
                self.resistances
                    .iter()
                    .zip(resistance.0)
                    .for_each(|(field, value)| k.set(*field, body, value));
            });
            if let Some(coupling) = &self.coupling {
                k.when(is_coupled & is_active, || {
                    coupling.add(k, links, link, &resistance);
                    any.set(1);
                });
            }
        });
        self.coupling.as_ref().map_or(false.into(), |coupling| coupling.takers(k, any.get().gt(0)))
    }

    /// Adds the contacts with the ground.
    pub(super) fn add_grounded(
        &self,
        world: World<'_>,
        axes: &[Spatial],
        matrix: &mut Symmetric,
        gradient: &mut [Real],
    ) {
        let (k, model, tree) = (world.k, world.model(), &world.physics.tree);
        let mut carried: Vec<Option<Resistance>> = vec![None; model.bodies.len()];
        for (number, body) in model.bodies.iter().enumerate().rev().filter(|(number, _)| tree.moves(*number))
        {
            let own = self
                .grounded
                .contains(&number)
                .then(|| Resistance(self.resistances.map(|field| k.get(field, number))));
            let Some(resistance) = carried[number].into_iter().chain(own).reduce(|sum, own| sum + own) else {
                continue;
            };
            for dof in tree.of_body[number].clone().rev() {
                gradient[dof] = axes[dof].dot_add(resistance.gradient(), gradient[dof]);
                let wrench = resistance.times(axes[dof]);
                tree.lineage(dof)
                    .for_each(|other| matrix.update(dof, other, |entry| axes[other].dot_add(wrench, entry)));
            }
            carried[body.parent] = Some(carried[body.parent].map_or(resistance, |sum| sum + resistance));
        }
    }

    /// Newton's direction and the slope along it. `matrix` and `gradient` lack the coupled contacts.
    pub(super) fn direct(
        &self,
        k: &K,
        matrix: &Symmetric,
        gradient: &[Real],
        is_coupled: Mask,
    ) -> (Vec<Real>, Real) {
        let finish = |solution: Vec<Real>, gradient: &[Real]| {
            let mut values: Vec<Real> = solution.into_iter().map(|value| -value).collect();
            values.push(sum_of_products(0.0, values.iter().copied().zip(gradient.iter().copied())));
            store(k, self.result, &values);
        };
        k.when(!is_coupled, || finish(matrix.factor(self.epsilon).solve(gradient), gradient));
        if let Some(coupling) = &self.coupling {
            k.when(is_coupled, || {
                let (solution, gradient) = coupling.solve(k, matrix, gradient);
                finish(solution, &gradient);
            });
        }
        let mut direction = load(k, self.result);
        let slope = direction.pop().expect("the result ends with the slope");
        (direction, slope)
    }
}
