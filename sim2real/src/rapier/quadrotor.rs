//! A quadrotor's rigid body on Rapier. The rotors, the drag and the rate loop stay Rollcage's.

use rapier3d_f64::prelude::*;
use rollcage_contract::EnvError;
use rollcage_envs::Engine;
use rollcage_kernels::{Bind, Buffer, Device, Layout, Program, Reals};
use rollcage_sim::quadrotor::Quadrotor;

use super::{read_rotation, rotation_numbers};

/// The values that [`Quadrotor::loads`] gives.
const LOADS: usize = 11;

pub(super) struct Flight {
    /// The position, the orientation, the velocity and the body rates.
    fields: [Reals; 4],
    /// One for each physics step of a control step.
    programs: Vec<Program>,
    loads: (Buffer, Reals),
    timestep: f64,
}

impl Flight {
    pub(super) fn new(robot: &Quadrotor, device: &Device, worlds: usize) -> Result<Self, EnvError> {
        let (mut layout, state) = (Layout::new(0), robot.state);
        let loads = layout.reals("loads", LOADS);
        let programs = (0..robot.substeps()).map(|substep| device.program(vec![robot.loads(substep, loads)]));
        Ok(Self {
            fields: [state.position, state.orientation, state.velocity, state.angular_velocity],
            programs: programs.collect::<Result<_, _>>()?,
            loads: (device.buffer(&layout, worlds)?, loads),
            timestep: robot.timestep(),
        })
    }
}

impl Engine for Flight {
    fn step(&mut self, state: &mut Buffer) -> Result<(), EnvError> {
        for program in &mut self.programs {
            program
                .run(state.worlds(), [Bind::Write(&mut self.loads.0), Bind::Nothing, Bind::Write(state)])?;
            let [a, b, c, d] = self.fields.map(|field| state.read(field));
            let mut parts = [a?, b?, c?, d?];
            advance(&mut parts, &self.loads.0.read(self.loads.1)?, self.timestep);
            self.fields.iter().zip(&parts).try_for_each(|(field, values)| state.write(*field, values))?;
        }
        Ok(())
    }
}

/// The bodies have no colliders, so they can share one of Rapier's worlds.
fn advance([positions, orientations, velocities, rates]: &mut [Vec<f64>; 4], loads: &[f64], timestep: f64) {
    let mut physics = PhysicsWorld { gravity: Vector::ZERO, ..PhysicsWorld::default() };
    physics.integration_parameters.dt = timestep;
    let mut handles = Vec::new();
    for (world, loads) in loads.chunks(LOADS).enumerate() {
        let (turn, [mass, gravity]) = (read_rotation(&orientations[4 * world..]), [loads[6], loads[10]]);
        let own = |values: &[f64]| Vector::from_slice(&values[3 * world..]);
        let body = RigidBodyBuilder::dynamic()
            .pose(Pose::from_parts(own(positions), turn))
            .linvel(own(velocities))
            .angvel(turn * own(rates))
            .additional_mass_properties(MassProperties::new(
                Vector::ZERO,
                mass,
                Vector::from_slice(&loads[7..]),
            ))
            .gyroscopic_forces_enabled(true);
        let handle = physics.insert_body(body);
        physics.bodies[handle].add_force(Vector::from_slice(loads) - Vector::Z * mass * gravity, true);
        physics.bodies[handle].add_torque(turn * Vector::from_slice(&loads[3..]), true);
        handles.push(handle);
    }
    physics.step();
    for (world, body) in handles.into_iter().map(|handle| &physics.bodies[handle]).enumerate() {
        body.translation().write_to_slice(&mut positions[3 * world..]);
        orientations[4 * world..][..4].copy_from_slice(&rotation_numbers(*body.rotation()));
        body.linvel().write_to_slice(&mut velocities[3 * world..]);
        (body.rotation().inverse() * body.angvel()).write_to_slice(&mut rates[3 * world..]);
    }
}
