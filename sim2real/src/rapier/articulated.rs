//! Articulated worlds on Rapier: each has a scene of its own, which is built again when its state is set from outside.

use std::collections::BTreeSet;

use rapier3d_f64::math::Vector;
use rayon::prelude::*;
use rollcage_contract::EnvError;
use rollcage_envs::Engine;
use rollcage_kernels::{Bind, Buffer, Device, Program, Reals};
use rollcage_sim::articulated::Articulated;
use rollcage_sim::rigid::{Candidate, Property, Push, State, candidates};
use rollcage_sim::scene::Model;
use rollcage_sim::scene::model;

use super::shapes::Shapes;
use super::world::World;
use super::{read_pose, support, vector};
use crate::Result;

pub(super) struct Scenes {
    plan: Plan,
    state: State,
    /// Where there is a delay, what sets the controls for each physics step.
    deliveries: Vec<Option<Program>>,
    /// Each world, and the rows that it left.
    worlds: Vec<Option<(World, Rows)>>,
}

/// What the worlds have in common.
struct Plan {
    /// It has no meshes: `shapes` has those.
    model: Model,
    shapes: Shapes,
    candidates: Vec<Candidate>,
    properties: Vec<Property>,
    pushes: Vec<Push>,
}

/// One world's part of the state.
#[derive(Clone, Default)]
struct Rows {
    time: Vec<f64>,
    qpos: Vec<f64>,
    qvel: Vec<f64>,
    act: Vec<f64>,
    acceleration: Vec<f64>,
    readings: Vec<f64>,
    actuator_force: Vec<f64>,
    joint_force: Vec<f64>,
    mocap: Vec<f64>,
    pushes: Vec<Vec<f64>>,
    varied: Vec<Vec<f64>>,
    choices: Vec<usize>,
    /// Those of each physics step.
    controls: Vec<Vec<f64>>,
}

type Part = fn(&mut Rows) -> &mut Vec<f64>;

/// The fields that a step changes.
fn changing(state: &State) -> [(Reals, Part); 8] {
    [
        (state.time, |rows| &mut rows.time),
        (state.qpos, |rows| &mut rows.qpos),
        (state.qvel, |rows| &mut rows.qvel),
        (state.act, |rows| &mut rows.act),
        (state.acceleration, |rows| &mut rows.acceleration),
        (state.readings, |rows| &mut rows.readings),
        (state.actuator_force, |rows| &mut rows.actuator_force),
        (state.joint_force, |rows| &mut rows.joint_force),
    ]
}

impl Scenes {
    pub(super) fn new(robot: &Articulated, device: &Device, worlds: usize) -> Result<Self> {
        let model = robot.physics.model();
        support::check(model)?;
        let candidates = candidates(model);
        let solid: BTreeSet<usize> = candidates.iter().flat_map(|candidate| candidate.geoms).collect();
        let shapes = Shapes::new(model, solid.into_iter().map(|geom| &model.geoms[geom]))?;
        let (model, settings) = (
            Model { meshes: Vec::new(), height_fields: Vec::new(), ..model.clone() },
            robot.physics.settings(),
        );
        let properties = settings.varied.iter().map(|varied| varied.property).collect();
        let deliveries = (0..robot.substeps)
            .map(|substep| robot.delivery(substep).map(|stage| device.program(vec![stage])).transpose());
        Ok(Self {
            plan: Plan { model, shapes, candidates, properties, pushes: settings.pushes.clone() },
            state: robot.physics.state().clone(),
            deliveries: deliveries.collect::<std::result::Result<_, _>>()?,
            worlds: (0..worlds).map(|_| None).collect(),
        })
    }

    fn read(&mut self, buffer: &mut Buffer) -> std::result::Result<Vec<Rows>, EnvError> {
        let (mut all, state) = (vec![Rows::default(); self.worlds.len()], &self.state);
        let mut take = |buffer: &Buffer, field: Reals, put: &dyn Fn(&mut Rows, Vec<f64>)| {
            let values = buffer.read(field)?;
            all.iter_mut()
                .enumerate()
                .for_each(|(world, rows)| put(rows, values[world * field.len()..][..field.len()].to_vec()));
            Ok::<_, EnvError>(())
        };
        changing(state)
            .into_iter()
            .try_for_each(|(field, part)| take(buffer, field, &|rows, values| *part(rows) = values))?;
        take(buffer, state.mocap, &|rows, values| rows.mocap = values)?;
        state
            .pushes
            .iter()
            .try_for_each(|field| take(buffer, *field, &|rows, values| rows.pushes.push(values)))?;
        state
            .varied
            .iter()
            .try_for_each(|field| take(buffer, *field, &|rows, values| rows.varied.push(values)))?;
        for delivery in &mut self.deliveries {
            delivery.iter_mut().try_for_each(|program| {
                program.run(buffer.worlds(), [Bind::Nothing, Bind::Nothing, Bind::Write(buffer)])
            })?;
            take(buffer, state.ctrl, &|rows, values| rows.controls.push(values))?;
        }
        for field in &state.choices {
            all.iter_mut()
                .zip(buffer.read(*field)?)
                .for_each(|(rows, choice)| rows.choices.push(choice as usize));
        }
        Ok(all)
    }
}

impl Engine for Scenes {
    fn step(&mut self, buffer: &mut Buffer) -> std::result::Result<(), EnvError> {
        let mut all = self.read(buffer)?;
        self.worlds.par_iter_mut().zip(&mut all).for_each(|(world, rows)| self.plan.step(world, rows));
        for (field, part) in changing(&self.state) {
            buffer.write(
                field,
                &all.iter_mut().flat_map(|rows| std::mem::take(part(rows))).collect::<Vec<_>>(),
            )?;
        }
        Ok(())
    }
}

impl Rows {
    /// Whether nothing but storing them has changed the `last` rows.
    fn continues(&self, last: &Self) -> bool {
        let is_same =
            |now: &[f64], then: &[f64]| now.iter().zip(then).all(|(now, then)| *now as f32 == *then as f32);
        is_same(&self.time, &last.time)
            && is_same(&self.qpos, &last.qpos)
            && is_same(&self.qvel, &last.qvel)
            && (&self.varied, &self.choices) == (&last.varied, &last.choices)
    }

    fn is_sound(&self) -> bool {
        self.qpos.iter().chain(&self.qvel).all(|value| value.abs() < 1e10)
    }
}

impl Plan {
    fn step(&self, kept: &mut Option<(World, Rows)>, rows: &mut Rows) {
        let mut world = match kept.take() {
            Some((world, last)) if rows.continues(&last) => world,
            _ if rows.is_sound() => self.build(rows),
            _ => return,
        };
        for (number, body) in self.model.bodies.iter().enumerate() {
            if let Some(at) = body.mocap {
                world.physics.bodies[world.carriers[number].0]
                    .set_position(read_pose(&rows.mocap[7 * at..]), true);
            }
        }
        let step = self.model.options.timestep;
        for controls in std::mem::take(&mut rows.controls) {
            let forces = world.drive([&rows.qpos, &rows.qvel, &controls], &mut rows.act);
            for (Push { body, in_body_frame }, load) in self.pushes.iter().zip(&rows.pushes) {
                let frame = world.pose_of(*body);
                let [force, torque] = [0, 3]
                    .map(|first| Vector::from_slice(&load[first..]))
                    .map(|load| if *in_body_frame { frame.rotation * load } else { load });
                world.push(
                    world.carriers[*body].0,
                    frame * vector(&world.model.bodies[*body].inertial.pose.translation.vector),
                    force,
                    torque,
                );
            }
            let (motions, before) = (world.motions(), rows.qvel.clone());
            world.advance(&mut rows.qpos, &mut rows.qvel);
            // The task ends an episode that has diverged.
            if !world.physics.quarantine().is_empty() || !rows.is_sound() {
                return rows.qvel.fill(f64::NAN);
            }
            rows.time[0] += step;
            rows.acceleration =
                rows.qvel.iter().zip(before).map(|(after, before)| (after - before) / step).collect();
            rows.readings = world.readings(&forces, &motions);
            (rows.actuator_force, rows.joint_force) = (forces.of_actuators, forces.on_joints);
        }
        *kept = Some((world, rows.clone()));
    }

    fn build(&self, rows: &Rows) -> World {
        let mut model = self.model.clone();
        for (choice, chosen) in self.model.choices.iter().zip(&rows.choices) {
            model.bodies[choice.body].inertial = choice.inertials[*chosen];
        }
        self.properties
            .iter()
            .zip(&rows.varied)
            .for_each(|(property, values)| vary(&mut model, &self.model, *property, values));
        let exists = |geom: &usize| {
            model.geoms[*geom].alternative.is_none_or(|[choice, number]| rows.choices[choice] == number)
        };
        let candidates: Vec<&Candidate> =
            self.candidates.iter().filter(|candidate| candidate.geoms.iter().all(exists)).collect();
        World::new(model, &self.shapes, &candidates, [&rows.qpos, &rows.qvel])
    }
}

/// A body's mass changes by as much as the values differ from the `nominal` ones, whichever shape it has.
fn vary(model: &mut Model, nominal: &Model, property: Property, values: &[f64]) {
    let three = || model::Vector::from_column_slice(values);
    match property {
        Property::Mass(body) if nominal.bodies[body].inertial.mass == 0.0 => {
            model.bodies[body].inertial.mass = values[0]
        }
        Property::Mass(body) => {
            let (inertial, factor) =
                (&mut model.bodies[body].inertial, values[0] / nominal.bodies[body].inertial.mass);
            (inertial.mass, inertial.moments) = (inertial.mass * factor, inertial.moments * factor);
        }
        Property::Inertia(body) => {
            let factors =
                three().component_div(&nominal.bodies[body].inertial.moments.map(|moment| moment.max(1e-30)));
            model.bodies[body].inertial.moments.component_mul_assign(&factors);
        }
        Property::CenterOfMass(body) => {
            model.bodies[body].inertial.pose.translation.vector +=
                three() - nominal.bodies[body].inertial.pose.translation.vector;
        }
        Property::Friction(geom) => model.geoms[geom].surface.friction[0] = values[0],
        Property::Size(geom) => model.geoms[geom].size = three(),
        Property::Damping(joint) => model.joints[joint].damping = values[0],
        Property::Armature(joint) => model.joints[joint].armature = values[0],
        Property::FrictionLoss(joint) => model.joints[joint].friction_loss = values[0],
        Property::Stiffness(joint) => model.joints[joint].stiffness = values[0],
        Property::Gain(actuator) => model.actuators[actuator].gain = three().into(),
        Property::Bias(actuator) => model.actuators[actuator].bias = three().into(),
        Property::Gravity => model.options.gravity = three(),
        other => unimplemented!("Rapier has no {other:?}"),
    }
}
