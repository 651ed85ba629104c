//! Actuators: from controls to forces on the joints.

use std::f64::consts::TAU;

use rollcage_scene::Model;
use rollcage_scene::model::{Activation, Actuator, JointKind, MotorCurve, Transmission};

use super::Bodies;
use crate::linear::{Sparse, Symmetric, sparse_add, sparse_dot};
use crate::math::{Mask, Real, Vec3, is_zero, load};
use crate::parameters::World;
use crate::spatial::Spatial;
use crate::{Property, rotation};

pub(crate) struct Actuation {
    /// Each actuator's, before its gear.
    pub(crate) forces: Vec<Real>,
    pub(crate) joint_forces: Vec<Real>,
    /// How fast each activation changes.
    pub(crate) rates: Vec<Real>,
    /// What is still to be taken off those forces.
    pub(crate) brakes: Vec<Brake>,
}

/// One side of a motor's curve that is too steep for its load to be taken explicitly. The solver takes
/// it at the velocity after the step, as a force of `excess + slope × step × acceleration` along `moment`
/// against the motor, from zero to `most`.
pub(crate) struct Brake {
    pub(crate) actuator: usize,
    /// The side of the curve, 1 or −1, by which `moment` is multiplied already.
    pub(crate) side: f64,
    pub(crate) moment: Sparse,
    pub(crate) slope: f64,
    pub(crate) excess: Real,
    pub(crate) most: Real,
}

impl Brake {
    /// Allows for its joint's `range` of force, which has turned what was `asked` into what is `given`. Returns how
    /// much of the motor's force that has taken off already.
    fn keep_within(&mut self, [low, high]: [f64; 2], [asked, given]: [Real; 2]) -> Real {
        let arm = self.moment[0].1;
        let (taken, room) = (((asked - given) / arm).max(0.0), (given - arm.gt(0.0).select(low, high)) / arm);
        (self.excess, self.most) = (self.excess - taken, (self.most - taken).clamp(0.0, room));
        taken
    }
}

fn within(value: Real, range: Option<[f64; 2]>) -> Real {
    range.map_or(value, |[low, high]| value.clamp(low, high))
}

fn is_inside(value: Real, range: Option<[f64; 2]>) -> Mask {
    range.map_or(true.into(), |[low, high]| value.gt(low) & value.lt(high))
}

impl Actuation {
    /// `compensation` is the gravity compensation of each degree of freedom, which some joints count as an
    /// actuator's. Adds the actuators' damping, if the integrator takes that implicitly.
    pub(super) fn new(bodies: &Bodies<'_>, compensation: &[Real], implicit: &mut Symmetric) -> Self {
        let (world, zero) = (bodies.world, Real::from(0.0));
        let (model, state, tree) = (world.model(), world.physics.state(), &world.physics.tree);
        let (ctrl, act) = (load(world.k, state.ctrl), load(world.k, state.act));
        let mut all = Self {
            forces: Vec::new(),
            joint_forces: vec![zero; tree.dofs.len()],
            rates: Vec::new(),
            brakes: Vec::new(),
        };
        if !model.options.flags.actuation {
            return Self { forces: vec![zero; ctrl.len()], rates: vec![zero; act.len()], ..all };
        }

        let mut dampers = Vec::new();
        for (number, actuator) in model.actuators.iter().enumerate() {
            let control =
                within(ctrl[number], actuator.control_range.filter(|_| model.options.flags.clampctrl));
            let input = actuator.activation.map_or(control, |activation| {
                let present = act[all.rates.len()];
                let rate = activation
                    .time_constant
                    .map_or(control, |time| (control - present) * (1.0 / time.max(1e-15)));
                all.rates.push(rate);
                if activation.early { advance(model, &activation, present, rate) } else { present }
            });
            let (length, moment) = bodies.transmission(actuator);
            let velocity = sparse_dot(&moment, &bodies.at.qvel, 0.0);
            let steep = actuator.curve.filter(|curve| is_steep(world, curve, &moment));
            let curve = actuator.curve.filter(|_| steep.is_none());
            let (force, damping) = force(bodies, number, curve, [input, length, velocity]);
            for (curve, side) in steep.into_iter().flat_map(|curve| [(curve, 1.0), (curve, -1.0)]) {
                let slope = curve.stall / curve.no_load_speed;
                all.brakes.push(Brake {
                    actuator: number,
                    side,
                    moment: moment.iter().map(|&(dof, arm)| (dof, arm * side)).collect(),
                    slope,
                    excess: velocity.mul_add(slope, force).mul_add(side, -curve.stall),
                    most: (force - within((-side * f64::from(f32::MAX)).into(), actuator.force_range)) * side,
                });
            }
            sparse_add(&mut all.joint_forces, &moment, force);
            all.forces.push(force);
            dampers.push((moment, damping));
        }

        let mut unsaturated = Vec::new();
        for (dof, force) in all.joint_forces.iter_mut().enumerate() {
            let joint = &model.joints[tree.dofs[dof].joint];
            *force += if joint.actuator_gravcomp { compensation[dof] } else { zero };
            unsaturated.push(is_inside(*force, joint.actuator_force_range));
            let asked = std::mem::replace(force, within(*force, joint.actuator_force_range));
            let Some(range) = joint.actuator_force_range else { continue };
            for brake in
                all.brakes.iter_mut().filter(|brake| matches!(brake.moment[..], [(only, _)] if only == dof))
            {
                all.forces[brake.actuator] -= brake.keep_within(range, [asked, *force]) * brake.side;
            }
        }
        for (moment, damping) in
            dampers.into_iter().filter(|(moment, _)| bodies.is_implicit() && tree.is_chain(moment))
        {
            let moment: Sparse =
                moment.into_iter().map(|(dof, arm)| (dof, unsaturated[dof].select(arm, 0.0))).collect();
            implicit.add_square(&moment, damping);
        }
        all
    }
}

/// Whether one step along a curve could take its load a good part of the way to the no-load speed.
fn is_steep(world: World<'_>, curve: &MotorCurve, moment: &[(usize, Real)]) -> bool {
    let model = world.model();
    let weights = &world.physics.weights[2 * model.bodies.len()..];
    let ease: f64 =
        moment.iter().map(|(dof, arm)| arm.constant().unwrap_or(1.0).powi(2) * weights[*dof]).sum();
    curve.stall / curve.no_load_speed * model.options.timestep * ease > 0.5
}

/// An actuator's force, and how fast that falls with its velocity.
fn force(
    bodies: &Bodies<'_>,
    number: usize,
    curve: Option<MotorCurve>,
    [input, length, velocity]: [Real; 3],
) -> (Real, Real) {
    let (world, actuator) = (bodies.world, &bodies.world.model().actuators[number]);
    let (gain, bias) = (world.values(Property::Gain(number)), world.values(Property::Bias(number)));
    let affine = |terms: &[Real]| terms[2].mul_add(velocity, terms[1].mul_add(length, terms[0]));
    let input = match turn_of_servo(world.model(), actuator) {
        Some(turn) => ((length - input) * (1.0 / turn)).round().mul_add(turn, input),
        None => input,
    };

    let mut force = affine(&gain).mul_add(input, affine(&bias));
    let mut damping = -gain[2].mul_add(input, bias[2]);
    if let Some(curve) = curve {
        let slope = curve.stall / curve.no_load_speed;
        let [low, high] = [-curve.stall, curve.stall].map(|stall| velocity.mul_add(-slope, stall));
        damping = (force.gt(low) & force.lt(high)).select(damping, slope);
        force = force.clamp(low, high);
    }
    (within(force, actuator.force_range), is_inside(force, actuator.force_range).select(damping, 0.0))
}

/// The length of a whole turn, for a position servo on a ball joint. It goes the short way round.
fn turn_of_servo(model: &Model, actuator: &Actuator) -> Option<f64> {
    let Transmission::Joint(joint) = actuator.transmission else { return None };
    let turn = TAU * actuator.gear[..3].iter().map(|gear| gear * gear).sum::<f64>().sqrt();
    let is_servo = actuator.gain[0] != 0.0 && actuator.gain == [-actuator.bias[1], 0.0, 0.0];
    (model.joints[joint].kind == JointKind::Ball && is_servo && turn > 0.0).then_some(turn)
}

/// The activations after a step at these rates.
pub(crate) fn advance_activations(model: &Model, act: &[Real], rates: &[Real]) -> Vec<Real> {
    let activations = model.actuators.iter().filter_map(|actuator| actuator.activation);
    activations
        .zip(act)
        .zip(rates)
        .map(|((activation, act), rate)| advance(model, &activation, *act, *rate))
        .collect()
}

fn advance(model: &Model, activation: &Activation, present: Real, rate: Real) -> Real {
    let step = model.options.timestep;
    let step = match activation.time_constant.filter(|_| activation.exact) {
        Some(time) => -time.max(1e-15) * (-step / time.max(1e-15)).exp_m1(),
        None => step,
    };
    within(rate.mul_add(step, present), activation.range)
}

impl Bodies<'_> {
    /// An actuator's length and its moment arms.
    pub(crate) fn transmission(&self, actuator: &Actuator) -> (Real, Sparse) {
        let (model, gear) = (self.world.model(), actuator.gear.map(Real::from));
        let [first, second] = [0, 3].map(|first| Vec3::from_fn(|axis| gear[first + axis]));
        match actuator.transmission {
            Transmission::Joint(joint) => {
                let joint = &model.joints[joint];
                let length = match joint.kind {
                    JointKind::Free => 0.0.into(),
                    JointKind::Ball => rotation::log(rotation::read(&self.at.qpos[joint.qpos..])).dot(first),
                    JointKind::Slide | JointKind::Hinge => self.at.qpos[joint.qpos] * gear[0],
                };
                let arms = (joint.dof..joint.dof + joint.kind.dofs()).zip(gear);
                (length, arms.filter(|(_, arm)| !is_zero(*arm)).collect())
            }
            Transmission::Tendon(tendon) => {
                let (length, jacobian) = self.tendon(&model.tendons[tendon]);
                (length * gear[0], jacobian.into_iter().map(|(dof, arm)| (dof, arm * gear[0])).collect())
            }
            Transmission::Site(site) => {
                let site = &model.sites[site];
                let frame = self.kinematics.bodies[site.body].frame.then(&site.pose);
                let wrench = Spatial::wrench(frame.position, frame.rotation * first, frame.rotation * second);
                (0.0.into(), self.kinematics.jacobian(self.world, site.body, wrench))
            }
        }
    }
}
