//! The sensors that need only positions and velocities.

use rollcage_scene::model::{Frame, SensorKind};

use crate::dynamics::Bodies;
use crate::linear::sparse_dot;
use crate::math::{K, Quat, Real, TINY, Transform, Vec3, quaternion, vector};
use crate::parameters::World;
use crate::spatial::Spatial;
use crate::{Physics, rotation};

/// A world as its positions and velocities have it now. Only what is read from it stays in the recording.
pub struct Snapshot<'a>(pub(super) Bodies<'a>);

impl Physics {
    /// The world that is being recorded, as it is now.
    pub fn snapshot<'a>(&'a self, k: &'a K) -> Snapshot<'a> {
        Snapshot(Bodies::present(World { k, physics: self }))
    }
}

impl Snapshot<'_> {
    /// Where a frame is in the world.
    pub fn frame(&self, frame: Frame) -> Transform {
        let (body, local) = self.in_tree(frame);
        Transform { position: self.0.kinematics.bodies[body].origin + local.position, ..local }
    }

    /// The rotation from a frame to the world.
    pub fn orientation(&self, frame: Frame) -> Quat {
        let (body, pose) = self.mount(frame);
        self.0.kinematics.bodies[body].orientation * quaternion(&pose.rotation)
    }

    /// The velocity of a frame's origin in the world, in m/s.
    pub fn velocity(&self, frame: Frame) -> Vec3 {
        let (body, local) = self.in_tree(frame);
        self.0.kinematics.bodies[body].velocity.at(local.position)
    }

    /// A frame's angular velocity in the world, in rad/s.
    pub fn angular_velocity(&self, frame: Frame) -> Vec3 {
        self.0.kinematics.bodies[self.mount(frame).0].velocity.angular
    }

    /// A sensor's values, unless it needs forces or accelerations.
    pub fn sense(&self, kind: &SensorKind) -> Option<Vec<Real>> {
        let (model, at) = (self.0.world.model(), &self.0.at);
        let tendon = |tendon: usize| self.0.tendon(&model.tendons[tendon]);
        let actuator = |actuator: usize| self.0.transmission(&model.actuators[actuator]);
        Some(match *kind {
            SensorKind::JointPosition(joint) => vec![at.qpos[model.joints[joint].qpos]],
            SensorKind::JointVelocity(joint) => vec![at.qvel[model.joints[joint].dof]],
            SensorKind::BallQuaternion(joint) => {
                rotation::read(&at.qpos[model.joints[joint].qpos..]).to_array().into()
            }
            SensorKind::BallAngularVelocity(joint) => at.qvel[model.joints[joint].dof..][..3].into(),
            SensorKind::TendonPosition(number) => vec![tendon(number).0],
            SensorKind::TendonVelocity(number) => vec![sparse_dot(&tendon(number).1, &at.qvel, 0.0)],
            SensorKind::ActuatorPosition(number) => vec![actuator(number).0],
            SensorKind::ActuatorVelocity(_) if !model.options.flags.actuation => vec![0.0.into()],
            SensorKind::ActuatorVelocity(number) => vec![sparse_dot(&actuator(number).1, &at.qvel, 0.0)],
            SensorKind::FrameQuaternion(frame, reference) => {
                let orientation = self.orientation(frame);
                reference
                    .map_or(orientation, |reference| self.orientation(reference).conjugate() * orientation)
                    .to_array()
                    .into()
            }
            SensorKind::Clock => vec![self.0.world.k.get(self.0.world.physics.state().time, 0)],
            _ => self.sense_vector(kind)?.to_array().into(),
        })
    }

    fn sense_vector(&self, kind: &SensorKind) -> Option<Vec3> {
        let offset = |frame: Frame, from: Frame| self.frame(frame).position - self.frame(from).position;
        Some(match *kind {
            SensorKind::Velocimeter(site) => {
                self.seen_from(Frame::Site(site), self.velocity(Frame::Site(site)))
            }
            SensorKind::Gyro(site) => {
                self.seen_from(Frame::Site(site), self.angular_velocity(Frame::Site(site)))
            }
            SensorKind::Magnetometer(site) => {
                self.seen_from(Frame::Site(site), vector(&self.0.world.model().options.magnetic))
            }
            SensorKind::FramePosition(frame, None) => self.frame(frame).position,
            SensorKind::FramePosition(frame, Some(from)) => self.seen_from(from, offset(frame, from)),
            SensorKind::FrameAxis(axis, frame, from) => {
                let axis = self.frame(frame).rotation.column(axis);
                from.map_or(axis, |from| self.seen_from(from, axis))
            }
            SensorKind::FrameVelocity(frame, None) => self.velocity(frame),
            SensorKind::FrameVelocity(frame, Some(from)) => {
                let carried = self.velocity(from) + self.angular_velocity(from).cross(offset(frame, from));
                self.seen_from(from, self.velocity(frame) - carried)
            }
            SensorKind::FrameAngularVelocity(frame, None) => self.angular_velocity(frame),
            SensorKind::FrameAngularVelocity(frame, Some(from)) => {
                self.seen_from(from, self.angular_velocity(frame) - self.angular_velocity(from))
            }
            SensorKind::SubtreeCenter(body) => self.mean(body, |frame| self.frame(frame).position),
            SensorKind::SubtreeVelocity(body) => self.mean(body, |frame| self.velocity(frame)),
            SensorKind::SubtreeAngularMomentum(body) => {
                let center = self.mean(body, |frame| self.frame(frame).position);
                let momentum =
                    |body: usize| self.0.inertia(body).times(self.0.kinematics.bodies[body].velocity);
                self.sum_about(body, center, momentum).angular
            }
            _ => return None,
        })
    }

    /// A vector of the world, in a frame's axes.
    pub(super) fn seen_from(&self, frame: Frame, vector: Vec3) -> Vec3 {
        self.in_tree(frame).1.rotation.transpose() * vector
    }

    /// A frame's body, and the frame from the origin of that body's tree.
    pub(super) fn in_tree(&self, frame: Frame) -> (usize, Transform) {
        let (body, pose) = self.mount(frame);
        let own = &self.0.kinematics.bodies[body].frame;
        let inertial =
            || Transform { position: self.0.center(body), rotation: own.rotation * self.0.masses[body].axes };
        (body, if let Frame::Inertial(_) = frame { inertial() } else { own.then(&pose) })
    }

    /// The sum of a wrench of each body of a subtree, about a point of the world.
    pub(super) fn sum_about(&self, root: usize, point: Vec3, wrench: impl Fn(usize) -> Spatial) -> Spatial {
        self.0.world.model().subtree(root).fold(Spatial::zero(), |sum, body| {
            let wrench = wrench(body);
            sum + Spatial {
                angular: wrench.torque_about(point - self.0.kinematics.bodies[body].origin),
                ..wrench
            }
        })
    }

    fn mount(&self, frame: Frame) -> (usize, rollcage_scene::model::Pose) {
        let model = self.0.world.model();
        match frame {
            Frame::Body(body) => (body, Default::default()),
            Frame::Inertial(body) => (body, model.bodies[body].inertial.pose),
            Frame::Geom(geom) => (model.geoms[geom].body, model.geoms[geom].pose),
            Frame::Site(site) => (model.sites[site].body, model.sites[site].pose),
        }
    }

    /// The mean of a vector over the centres of mass of a subtree, weighted by mass.
    fn mean(&self, root: usize, value: impl Fn(Frame) -> Vec3) -> Vec3 {
        let (mut sum, mut total) = (Vec3::zero(), Real::from(0.0));
        for body in self.0.world.model().subtree(root) {
            sum = value(Frame::Inertial(body)).mul_add(self.0.masses[body].mass, sum);
            total += self.0.masses[body].mass;
        }
        total.lt(TINY).select_vec3(value(Frame::Inertial(root)), sum * (1.0 / total.max(TINY)))
    }
}
