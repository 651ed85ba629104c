//! Forces and torques.

use rollcage_kernels::{Context, Int, Lanes, Quat, Real, Trace, Vec3, kernel, purpose};

use super::{Parameters, Quadrotor};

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

/// One rotor in one world: its force and torque for each newton that the thrust curve gives.
pub(super) struct Rotor<L> {
    force: Vec3<L>,
    torque: Vec3<L>,
    curve: Vec3<L>,
}

/// What acts on the body besides its rotors and gravity. It does not change during a physics step.
pub(super) struct Surroundings<L> {
    force: Vec3<L>,
    torque: Vec3<L>,
    drag: Option<Drag<L>>,
}

struct Drag<L> {
    wind: Vec3<L>,
    linear: Vec3<L>,
    quadratic: Vec3<L>,
    rotor: Vec3<L>,
    angular: Vec3<L>,
}

/// What [`Quadrotor::rotor`] reads. `spins` are the signs of the rotors' torques on the body.
pub(super) fn rotor_wrenches(k: &Context<Trace>, parameters: &Parameters, spins: &[f64]) -> Vec<Real<Trace>> {
    let wrench = |(rotor, spin): (usize, &f64)| {
        let axis = parameters.rotor_axes.vec3(k, rotor);
        let force = axis * (parameters.rotor_efficiencies.get(k, rotor) / axis.norm());
        let arm = parameters.rotor_positions.vec3(k, rotor) - parameters.center_of_mass.vec3(k, 0);
        [force, force.mul_add(parameters.torque_ratio.get(k, 0) * *spin, arm.cross(force))]
    };
    spins.iter().enumerate().flat_map(wrench).flat_map(Vec3::to_array).collect()
}

#[kernel]
impl<L: Lanes> Surroundings<L> {
    /// The force in the world frame, gravity aside, and the torque in the body frame.
    pub(super) fn wrench(&self, body: &Body<L>, thrust: &Thrust<L>) -> (Vec3<L>, Vec3<L>) {
        let (mut force, mut torque) = (thrust.force, thrust.torque + self.torque);
        let rotation = body.orientation.to_matrix();
        if let Some(drag) = &self.drag {
            let relative = body.velocity - drag.wind;
            let resistance =
                drag.quadratic.mul_add(relative.norm(), drag.rotor.mul_add(thrust.total_speed, drag.linear));
            force = force - resistance.component_mul(rotation.transpose() * relative);
            torque = torque - drag.angular.component_mul(body.angular_velocity);
        }
        (rotation * force + self.force, torque)
    }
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

    /// `curve` is this world's thrust curve.
    pub(super) fn rotor<L: Lanes>(&self, k: &Context<L>, rotor: usize, curve: Vec3<L>) -> Rotor<L> {
        let [a, b, c, x, y, z] = self.rotor_wrenches.get(k, rotor);
        Rotor { force: Vec3::new(a, b, c), torque: Vec3 { x, y, z }, curve }
    }

    pub(super) fn surroundings<L: Lanes>(&self, k: &Context<L>) -> Surroundings<L> {
        let parameters = &self.parameters;
        let (force, torque) =
            (parameters.disturbance_force.vec3(k, 0), parameters.disturbance_torque.vec3(k, 0));
        if !self.has_drag {
            return Surroundings { force, torque, drag: None };
        }
        let drag = Drag {
            wind: self.wind(k),
            linear: parameters.linear_drag.vec3(k, 0),
            quadratic: parameters.quadratic_drag.vec3(k, 0),
            rotor: parameters.rotor_drag.vec3(k, 0),
            angular: parameters.angular_drag.vec3(k, 0),
        };
        Surroundings { force, torque, drag: Some(drag) }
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
