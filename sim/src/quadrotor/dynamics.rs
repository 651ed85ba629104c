//! Forces and torques.

use rollcage_kernels::{Context, Int, Lanes, Quat, Real, Vec3, kernel, purpose};

use super::Quadrotor;

/// The rigid body's state, or its rate of change.
#[derive(Clone, Copy)]
pub(super) struct Body<L> {
    pub(super) position: Vec3<L>,
    pub(super) orientation: Quat<L>,
    pub(super) velocity: Vec3<L>,
    pub(super) angular_velocity: Vec3<L>,
}

/// What all the rotors do together, in the body frame and about the centre of mass.
#[derive(Clone, Copy)]
pub(super) struct Thrust<L> {
    force: Vec3<L>,
    torque: Vec3<L>,
    total_speed: Real<L>,
}

/// One rotor in one world.
pub(super) struct Rotor<L> {
    /// The force and torque for each newton that the thrust curve gives.
    force: Vec3<L>,
    torque: Vec3<L>,
    curve: Vec3<L>,
}

#[kernel]
impl<L: Lanes> Thrust<L> {
    pub(super) fn none() -> Self {
        Self { force: Vec3::zero(), torque: Vec3::zero(), total_speed: 0.0.into() }
    }

    pub(super) fn add(&mut self, rotor: &Rotor<L>, speed: Real<L>) {
        let thrust = rotor.curve.z.mul_add(speed, rotor.curve.y).mul_add(speed, rotor.curve.x);
        self.force = rotor.force.mul_add(thrust, self.force);
        self.torque = rotor.torque.mul_add(thrust, self.torque);
        self.total_speed += speed;
    }
}

#[kernel]
impl Quadrotor {
    pub(super) fn body<L: Lanes>(&self, k: &Context<L>) -> Body<L> {
        Body {
            position: k.get_vec3(self.state.position),
            orientation: k.get_quat(self.state.orientation),
            velocity: k.get_vec3(self.state.velocity),
            angular_velocity: k.get_vec3(self.state.angular_velocity),
        }
    }

    pub(super) fn set_body<L: Lanes>(&self, k: &Context<L>, body: Body<L>) {
        k.set_vec3(self.state.position, body.position);
        k.set_quat(self.state.orientation, body.orientation.normalize());
        k.set_vec3(self.state.velocity, body.velocity);
        k.set_vec3(self.state.angular_velocity, body.angular_velocity);
    }

    pub(super) fn rotor<L: Lanes>(&self, k: &Context<L>, rotor: usize) -> Rotor<L> {
        let parameters = &self.parameters;
        let mut axis = parameters.rotor_axes.vec3(k, rotor);
        if parameters.rotor_axes.field().is_some() {
            axis = axis * (1.0 / axis.norm());
        }
        let force = axis * parameters.rotor_efficiencies.get(k, rotor);
        let arm = parameters.rotor_positions.vec3(k, rotor) - parameters.center_of_mass.vec3(k, 0);
        let torque = force.mul_add(parameters.torque_ratio.get(k, 0) * self.spins[rotor], arm.cross(force));
        Rotor { force, torque, curve: parameters.thrust_curve.vec3(k, 0) }
    }

    /// The force in the world frame, gravity aside, and the torque in the body frame.
    pub(super) fn wrench<L: Lanes>(
        &self,
        k: &Context<L>,
        body: &Body<L>,
        thrust: &Thrust<L>,
    ) -> (Vec3<L>, Vec3<L>) {
        let parameters = &self.parameters;
        let (mut force, mut torque) =
            (thrust.force, thrust.torque + parameters.disturbance_torque.vec3(k, 0));
        if self.has_drag {
            let airspeed = body.orientation.conjugate().rotate(body.velocity - self.wind(k));
            let resistance = parameters.quadratic_drag.vec3(k, 0).mul_add(
                airspeed.norm(),
                parameters
                    .rotor_drag
                    .vec3(k, 0)
                    .mul_add(thrust.total_speed, parameters.linear_drag.vec3(k, 0)),
            );
            force = force - resistance.component_mul(airspeed);
            torque = torque - parameters.angular_drag.vec3(k, 0).component_mul(body.angular_velocity);
        }
        (body.orientation.rotate(force) + parameters.disturbance_force.vec3(k, 0), torque)
    }

    /// The velocity of the air in the world frame, gusts included, in m/s.
    pub fn wind<L: Lanes>(&self, k: &Context<L>) -> Vec3<L> {
        let mean = self.parameters.wind.vec3(k, 0);
        if self.gust.is_empty() { mean } else { mean + k.get_vec3(self.gust) }
    }

    /// Advances the gusts by a control step. The update is exact for an Ornstein–Uhlenbeck process,
    /// so their deviation does not depend on the rate.
    pub(super) fn stir_air<L: Lanes>(&self, k: &Context<L>) {
        if !self.gust.is_empty() {
            let kept = (-self.dt * self.substeps as f64 / self.parameters.gust_time_constant.get(k, 0)).exp();
            let spread = self.parameters.gust_speed.get(k, 0) * (1.0 - kept * kept).sqrt();
            let kick = self.normal_vector(k, self.clock.steps(k), const { purpose("gust") });
            k.set_vec3(self.gust, kick.mul_add(spread, k.get_vec3(self.gust) * kept));
        }
    }

    pub(super) fn normal_vector<L: Lanes>(&self, k: &Context<L>, step: Int<L>, purpose: i32) -> Vec3<L> {
        let stream = self.clock.stream(k);
        let ([x, y], [z, _]) =
            (stream.normal_pair(step, purpose), stream.normal_pair(step, purpose.wrapping_add(1)));
        Vec3::new(x, y, z)
    }
}
