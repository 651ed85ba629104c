//! From accelerations to the next state.

use rollcage_kernels::{Reals, Routine};
use rollcage_scene::Model;
use rollcage_scene::model::{Integrator, JointKind};

use crate::dynamics::{Bodies, advance_activations};
use crate::linear::{Symmetric, solve_general};
use crate::math::{Real, Vec3, load, store};
use crate::parameters::World;
use crate::relay::{Kept, Relay, fetch};
use crate::rotation;
use crate::solver::Problem;
use crate::spatial::{Inertia, Spatial};

/// What a step's first part leaves for the integrator.
pub(crate) struct Rates {
    activations: Vec<Kept>,
    /// How the forces fall with the velocities, as far as that is taken implicitly.
    damping: Symmetric<Kept>,
    /// For each free body that carries no joint: its first degree of freedom, and how its six gyroscopic
    /// forces grow with each of its three rates.
    spinning: Vec<(usize, Vec<Kept>)>,
}

impl Rates {
    pub(crate) fn new(
        bodies: &Bodies<'_>,
        composites: &[Inertia],
        activations: &[Real],
        damping: &Symmetric,
        relay: &mut Relay,
    ) -> Self {
        let (k, model, tree) = (bodies.world.k, bodies.world.model(), &bodies.world.physics.tree);
        let mut spinning = Vec::new();
        for joint in model.joints.iter().filter(|_| model.options.integrator == Integrator::ImplicitFast) {
            let carries = |next: usize| next < tree.dofs.len() && tree.couples(next, joint.dof);
            if joint.kind == JointKind::Free
                && !carries(joint.dof + 6)
                && !is_ball_like(&composites[joint.body])
            {
                let axes = &bodies.kinematics.axes[joint.dof..joint.dof + 6];
                let spin = Spatial { linear: Vec3::zero(), ..bodies.kinematics.bodies[joint.body].velocity };
                let inertia = &composites[joint.body];
                let growth = axes[3..].iter().flat_map(|turn| {
                    let force = turn.carry_force(
                        inertia.times(spin),
                        spin.carry_force(inertia.times(*turn), Spatial::zero()),
                    );
                    axes.iter().map(move |axis| axis.dot(force))
                });
                spinning.push((joint.dof, relay.keep_all(k, &growth.collect::<Vec<_>>())));
            }
        }
        Self {
            activations: relay.keep_all(k, activations),
            damping: damping.map(|value| relay.keep(k, value)),
            spinning,
        }
    }
}

/// Whether an inertia is known to be the same about every axis through the origin, so that spinning takes no force.
fn is_ball_like(inertia: &Inertia) -> bool {
    let known = inertia.rotational.rows.into_iter().chain([inertia.moment]).flat_map(Vec3::to_array);
    known.into_iter().all(|value| value.constant().is_some())
}

/// One step of Euler or implicitfast, which differ only in their [`Rates`].
pub(crate) fn single_step(world: World<'_>, problem: &Problem, rates: &Rates, epsilon: f64) {
    let (k, model, state) = (world.k, world.model(), world.physics.state());
    let step = model.options.timestep;
    let acceleration = implicit_acceleration(world, problem, rates, epsilon);
    let qvel: Vec<Real> =
        acceleration.iter().zip(load(k, state.qvel)).map(|(rate, value)| rate.mul_add(step, value)).collect();
    store(k, state.qvel, &qvel);
    store(k, state.qpos, &displace(model, &load(k, state.qpos), &qvel, step));
    store(k, state.act, &advance_activations(model, &load(k, state.act), &fetch(k, &rates.activations)));
    tick(world);
}

/// `(M + h D)⁻¹ M a`, worked out as `a − (M + h D)⁻¹ h D a`.
fn implicit_acceleration(world: World<'_>, problem: &Problem, rates: &Rates, epsilon: f64) -> Vec<Real> {
    let (k, step) = (world.k, world.model().options.timestep);
    let acceleration = load(k, world.physics.state().acceleration);
    let (damping, mut matrix) = (rates.damping.map(|kept| kept.get(k) * step), problem.mass(k));
    damping.entries().for_each(|(row, column, value)| matrix.update(row, column, |entry| entry + value));
    let loss = damping.mul_add(&acceleration, &vec![0.0.into(); acceleration.len()]);
    let mut correction = matrix.factor(epsilon).solve(&loss);

    for (first, growth) in &rates.spinning {
        let growth = |row: usize, column: usize| {
            column.checked_sub(3).map_or(0.0.into(), |turn| growth[6 * turn + row].get(k) * step)
        };
        let block = std::array::from_fn(|row| {
            std::array::from_fn(|column| matrix.get(first + row, first + column) + growth(row, column))
        });
        let loss: [Real; 6] = std::array::from_fn(|row| {
            (3..6).fold(loss[first + row], |sum, column| {
                growth(row, column).mul_add(acceleration[first + column], sum)
            })
        });
        correction[*first..first + 6].copy_from_slice(&solve_general(block, loss));
    }
    acceleration
        .into_iter()
        .zip(correction)
        .map(|(acceleration, correction)| acceleration - correction)
        .collect()
}

/// The positions after moving at `velocity` for `time`.
fn displace(model: &Model, qpos: &[Real], velocity: &[Real], time: f64) -> Vec<Real> {
    let mut moved = Vec::new();
    for joint in &model.joints {
        let (qpos, velocity) = (&qpos[joint.qpos..], &velocity[joint.dof..]);
        let straight = joint.kind.positions() % 4;
        moved.extend((0..straight).map(|row| velocity[row].mul_add(time, qpos[row])));
        if joint.kind.dofs() > 1 {
            let turn = rotation::exp(Vec3::from_fn(|axis| velocity[straight + axis] * time));
            moved.extend((rotation::read(&qpos[straight..]) * turn).to_array());
        }
    }
    moved
}

fn tick(world: World<'_>) {
    let (k, state) = (world.k, world.physics.state());
    let steps = k.get(state.steps, 0) + 1;
    k.set(state.steps, 0, steps);
    k.set(state.time, 0, steps.to_real().mul_add(world.model().options.timestep, k.get(state.start, 0)));
}

/// The classical Runge–Kutta method, with Munthe-Kaas's correction for rotations.
pub(crate) struct RungeKutta {
    /// The positions, velocities and activations at the start of the step.
    start: [Reals; 3],
    /// The weighted sums of their rates so far.
    sums: [Reals; 3],
    /// How far the present stage's positions are from the start's.
    moved: Reals,
}

impl RungeKutta {
    pub(crate) const STAGES: usize = 4;

    pub(crate) fn new(model: &Model, routine: &mut Routine) -> Self {
        let (nv, activations) = (model.nv(), model.drawn.act.len());
        Self {
            start: [model.nq(), nv, activations].map(|len| routine.reals(len)),
            sums: [nv, nv, activations].map(|len| routine.reals(len)),
            moved: routine.reals(nv),
        }
    }

    /// Takes in the rates of one stage, and sets the state of the next or that after the step.
    pub(crate) fn stage(&self, world: World<'_>, rates: &Rates, stage: usize) {
        let (k, model, state) = (world.k, world.model(), world.physics.state());
        let (fields, step) = ([state.qpos, state.qvel, state.act], model.options.timestep);
        let mut velocity = load(k, state.qvel);
        if stage == 0 {
            fields.iter().zip(self.start).for_each(|(field, start)| store(k, start, &load(k, *field)));
        }
        for joint in model.joints.iter().filter(|joint| stage > 0 && joint.kind.dofs() > 1) {
            let first = joint.dof + joint.kind.dofs() - 3;
            let rate = rotation::log_rate(
                k.get_vec3(self.moved.slice(first, 3)),
                Vec3::from_fn(|axis| velocity[first + axis]),
            );
            velocity[first..first + 3].copy_from_slice(&rate.to_array());
        }

        let rates = [velocity, load(k, state.acceleration), fetch(k, &rates.activations)];
        let weight = [1.0, 2.0, 2.0, 1.0][stage] / 6.0;
        let sums: [Vec<Real>; 3] = std::array::from_fn(|kind| {
            let before = |row: usize| if stage == 0 { 0.0.into() } else { k.get(self.sums[kind], row) };
            rates[kind].iter().enumerate().map(|(row, rate)| rate.mul_add(weight, before(row))).collect()
        });
        let is_last = stage + 1 == Self::STAGES;
        let (rates, time) = (if is_last { &sums } else { &rates }, step * [0.5, 0.5, 1.0, 1.0][stage]);
        let start = self.start.map(|field| load(k, field));
        let straight = |kind: usize| -> Vec<Real> {
            rates[kind].iter().zip(&start[kind]).map(|(rate, start)| rate.mul_add(time, *start)).collect()
        };
        store(k, state.qpos, &displace(model, &start[0], &rates[0], time));
        store(k, state.qvel, &straight(1));
        if is_last {
            store(k, state.act, &advance_activations(model, &start[2], &rates[2]));
            return tick(world);
        }
        store(k, state.act, &straight(2));
        store(k, self.moved, &rates[0].iter().map(|rate| *rate * time).collect::<Vec<_>>());
        self.sums.iter().zip(&sums).for_each(|(field, sums)| store(k, *field, sums));
    }
}
