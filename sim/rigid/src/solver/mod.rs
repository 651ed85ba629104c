//! Newton's method on MuJoCo's convex problem: the joint accelerations that cost the least, counting
//! both their distance from the unconstrained ones and the constraints' residuals.

mod coupling;
mod hessian;
mod search;

use rollcage_kernels::{Device, Reals, Routine};

use self::hessian::Hessian;
use self::search::Line;
use crate::constraint::Row;
use crate::contact::Contacts;
use crate::kinematics::{Kinematics, propagate};
use crate::linear::{Symmetric, sparse_add, sparse_dot};
use crate::math::{K, Real, load, store, sum_of_products};
use crate::parameters::World;
use crate::relay::{Kept, fetch};
use crate::spatial::Spatial;

/// The share of the last accelerations that the solver starts from. A constraint's damper takes about a
/// fifth off them in a step, and starting there saves a tenth to a quarter of the iterations. Following
/// each acceleration's trend saves little more.
const WARMTH: f64 = 0.82;

/// After this many iterations that gained nothing, rounding is all that is left.
const MOST_STALLS: i32 = 4;

/// What a step's first part leaves for the solver.
pub(crate) struct Problem {
    pub(crate) mass: Symmetric<Kept>,
    pub(crate) force: Vec<Kept>,
    pub(crate) rows: Vec<Row<Kept>>,
    /// Those of [`Kinematics`], if there can be contacts.
    pub(crate) axes: Vec<Kept>,
}

impl Problem {
    pub(crate) fn mass(&self, k: &K) -> Symmetric {
        self.mass.map(|kept| kept.get(k))
    }

    pub(crate) fn rows(&self, k: &K) -> Vec<Row> {
        self.rows.iter().map(|row| row.map(|kept| kept.get(k))).collect()
    }

    fn axes(&self, k: &K) -> Vec<Spatial> {
        fetch(k, &self.axes).chunks(6).map(|axis| Spatial::from_fn(|row| axis[row])).collect()
    }
}

pub(crate) struct Solver {
    pub(crate) contacts: Option<Contacts>,
    hessian: Hessian,
    /// `mass · acceleration − force`, which the constraints must supply.
    excess: Reals,
    /// How far the last iteration went along its direction. The contacts' residuals are behind by that.
    step: Reals,
    /// The gain in cost that is not worth another iteration.
    tolerance: f64,
    pub(crate) epsilon: f64,
}

impl Solver {
    pub(crate) fn new(
        physics: &crate::Physics,
        contacts: Option<Contacts>,
        device: &Device,
        routine: &mut Routine,
    ) -> Self {
        let epsilon = device.epsilon();
        // The reference is for exact comparisons, so it goes on until rounding stops it.
        let tightening = if epsilon < 1e-10 { 1e-12 } else { 1.0 };
        Self {
            hessian: Hessian::new(physics, device, routine),
            contacts,
            excess: routine.reals(physics.model().nv()),
            step: routine.reals(1),
            tolerance: physics.model().options.tolerance * physics.inertia_scale * tightening,
            epsilon,
        }
    }

    /// Readies the scratch, once in a stage.
    pub(crate) fn begin(&self, k: &K) {
        self.hessian.begin(k);
    }

    /// Notes what the contacts need of the bodies.
    pub(crate) fn place(&self, k: &K, kinematics: &Kinematics) {
        self.contacts.iter().for_each(|contacts| contacts.links.place(k, kinematics));
        self.hessian.place(k, &kinematics.axes);
    }

    pub(crate) fn last_step(&self, k: &K) -> Real {
        k.get(self.step, 0)
    }

    /// Starts from near the last accelerations.
    pub(crate) fn prepare(&self, world: World<'_>, problem: &Problem) {
        let (k, state) = (world.k, world.physics.state());
        let acceleration: Vec<Real> =
            load(k, state.acceleration).into_iter().map(|last| last * WARMTH).collect();
        store(k, state.acceleration, &acceleration);
        let force: Vec<Real> = fetch(k, &problem.force).into_iter().map(|force| -force).collect();
        store(k, self.excess, &problem.mass(k).mul_add(&acceleration, &force));
        k.set(self.step, 0, 0.0);
        k.set(state.effort, 1, 0);

        let Some(contacts) = &self.contacts else { return };
        let wanted = contacts.list.wanted(k);
        k.set(state.effort, 0, wanted);
        k.when(wanted.gt(contacts.list.capacity as i32), || {
            k.set(state.overflow, 0, k.get(state.overflow, 0).max(wanted))
        });
        contacts.prepare(world, &propagate(world, &problem.axes(k), &acceleration));
        self.hessian.clear(k);
    }

    pub(crate) fn solve(&self, world: World<'_>, problem: &Problem) {
        let (k, state) = (world.k, world.physics.state());
        if self.contacts.is_none() && problem.rows.is_empty() {
            return store(
                k,
                state.acceleration,
                &problem.mass(k).factor(self.epsilon).solve(&fetch(k, &problem.force)),
            );
        }
        let stalls = k.int_cell(0);
        k.repeat(world.physics.settings.iterations, |iteration| {
            k.set(state.effort, 1, iteration.to_int() + 1);
            let (direction, slope) = self.direct(world, problem);
            let (line, excess_change) = self.line(world, problem, &direction);

            // Below this the slope is the rounding of the forces that cancel in it.
            let sizes =
                direction.iter().zip(load(k, self.excess)).map(|(change, force)| (change.abs(), force.abs()));
            let enough = (sum_of_products(0.0, sizes) * (4.0 * self.epsilon)).max(self.tolerance);
            let (step, is_exact) = line.search(k, slope, enough, self.epsilon);
            for (field, changes) in [(state.acceleration, &direction), (self.excess, &excess_change)] {
                changes
                    .iter()
                    .enumerate()
                    .for_each(|(dof, change)| k.set(field, dof, change.mul_add(step, k.get(field, dof))));
            }
            k.set(self.step, 0, step);

            // The cost is convex, so the gain was at most the step times the first slope. A small gain may only
            // mean that a stiff constraint was met or is letting go, which the next direction will know of.
            stalls.set(stalls.get() + (-slope * step).gt(enough).select_int(0, 1));
            let is_spent = !(-slope).gt(enough) & !line.lets_go;
            k.exit_when(is_exact | is_spent | stalls.get().ge(MOST_STALLS));
        });
    }

    /// Newton's direction, and the cost's slope along it.
    fn direct(&self, world: World<'_>, problem: &Problem) -> (Vec<Real>, Real) {
        let k = world.k;
        let is_coupled =
            self.contacts.as_ref().map(|contacts| self.hessian.gather(k, contacts, self.last_step(k)));
        let acceleration = load(k, world.physics.state().acceleration);
        let (mut gradient, mut matrix) = (load(k, self.excess), problem.mass(k));
        for row in problem.rows(k) {
            let (first, second) = row.response(row.residual(&acceleration));
            sparse_add(&mut gradient, &row.jacobian, first);
            matrix.add_square(&row.jacobian, second);
        }
        self.hessian.add_grounded(world, &problem.axes(k), &mut matrix, &mut gradient);
        self.hessian.direct(k, &matrix, &gradient, is_coupled.unwrap_or(false.into()))
    }

    /// The cost along `direction`, and how the excess changes along it.
    fn line<'a>(&'a self, world: World<'_>, problem: &Problem, direction: &[Real]) -> (Line<'a>, Vec<Real>) {
        let k = world.k;
        let aim = |contacts: &Contacts| contacts.aim(k, &propagate(world, &problem.axes(k), direction));
        let mut lets_go = self.contacts.as_ref().map_or(false.into(), aim);
        let acceleration = load(k, world.physics.state().acceleration);
        let excess_change = problem.mass(k).mul_add(direction, &vec![0.0.into(); direction.len()]);
        let along =
            |values: &[Real]| sum_of_products(0.0, values.iter().copied().zip(direction.iter().copied()));
        let rows = problem.rows(k).into_iter().map(|row| {
            let (residual, change) = (row.residual(&acceleration), sparse_dot(&row.jacobian, direction, 0.0));
            lets_go |= row.response(residual + change).1.lt(row.response(residual).1);
            (row, residual, change)
        });
        let line = Line {
            inertial: [along(&load(k, self.excess)), along(&excess_change)],
            rows: rows.collect(),
            contacts: self.contacts.as_ref(),
            lets_go,
        };
        (line, excess_change)
    }
}
