//! The sensors that need forces or accelerations. Terms work the others out from the state.

use rapier3d_f64::prelude::*;
use rollcage_sim::scene::model::{Frame, SensorKind};

use super::drives::Forces;
use super::pose;
use super::world::World;

/// A frame's velocity and angular velocity, in the world.
pub(super) type Motion = [Vector; 2];

impl World {
    /// The body that a frame is on, and where the frame is.
    fn locate(&self, frame: Frame) -> (usize, Pose) {
        let (body, local) = match frame {
            Frame::Body(body) => (body, Pose::IDENTITY),
            Frame::Inertial(body) => (body, pose(&self.model.bodies[body].inertial.pose)),
            Frame::Geom(geom) => (self.model.geoms[geom].body, pose(&self.model.geoms[geom].pose)),
            Frame::Site(site) => (self.model.sites[site].body, pose(&self.model.sites[site].pose)),
        };
        (body, self.pose_of(body) * local)
    }

    /// For each sensor, that of the frame whose acceleration it measures.
    pub(super) fn motions(&self) -> Vec<Motion> {
        let motion = |kind: &SensorKind| {
            let (body, frame) = match *kind {
                SensorKind::Accelerometer(site) => self.locate(Frame::Site(site)),
                SensorKind::FrameAcceleration(frame) | SensorKind::FrameAngularAcceleration(frame) => {
                    self.locate(frame)
                }
                _ => return [Vector::ZERO; 2],
            };
            let body = &self.physics.bodies[self.carriers[body].0];
            [body.velocity_at_point(frame.translation), body.angvel()]
        };
        self.model.sensors.iter().map(|sensor| motion(&sensor.kind)).collect()
    }

    /// The sensors' values in the step that has just been taken, which began with the motions `before`.
    pub(super) fn readings(&self, forces: &Forces, before: &[Motion]) -> Vec<f64> {
        let (step, mut readings) = (self.model.options.timestep, Vec::new());
        for ((sensor, before), after) in self.model.sensors.iter().zip(before).zip(self.motions()) {
            let specific = (after[0] - before[0]) / step - self.physics.gravity;
            let vector = match &sensor.kind {
                SensorKind::Accelerometer(site) => {
                    self.locate(Frame::Site(*site)).1.rotation.inverse() * specific
                }
                SensorKind::FrameAcceleration(_) => specific,
                SensorKind::FrameAngularAcceleration(_) => (after[1] - before[1]) / step,
                SensorKind::ContactForce { on, from } => {
                    self.impulse(on, from.as_deref())
                        * self.physics.integration_parameters.num_solver_iterations as f64
                        / step
                }
                SensorKind::ActuatorForce(actuator) => Vector::splat(forces.of_actuators[*actuator]),
                SensorKind::JointActuatorForce(joint) => {
                    Vector::splat(forces.on_joints[self.model.joints[*joint].dof])
                }
                other => unreachable!("physics is not asked to measure {other:?}"),
            };
            readings.extend(&vector.to_array()[..sensor.kind.size()]);
        }
        readings
    }

    /// What the contacts gave to the geoms `on`, in the last of the parts that Rapier cuts a step into.
    fn impulse(&self, on: &[usize], from: Option<&[usize]>) -> Vector {
        let feels = |geom: usize, other: usize| {
            f64::from(on.contains(&geom) && from.is_none_or(|from| from.contains(&other)))
        };
        let of_pair = |pair: &ContactPair| {
            let [first, second] = [pair.collider1, pair.collider2]
                .map(|handle| self.physics.colliders[handle].user_data as usize);
            let of_manifold = |manifold: &ContactManifold| {
                let solved = manifold
                    .data
                    .solver_contacts
                    .iter()
                    .map(|contact| &manifold.points[contact.contact_indices()[0] as usize].data);
                solved
                    .map(|point| {
                        manifold.data.normal * point.warmstart_impulse - point.warmstart_tangent_world
                    })
                    .sum::<Vector>()
            };
            pair.solver_manifolds().iter().map(of_manifold).sum::<Vector>()
                * (feels(second, first) - feels(first, second))
        };
        self.physics.contact_pairs().map(of_pair).sum()
    }
}
