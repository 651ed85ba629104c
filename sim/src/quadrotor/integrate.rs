//! One physics step, by either method.

use rollcage_kernels::{Context, Lanes, Quat, Real, Trace, Vec3, kernel};

use super::dynamics::{Body, Thrust};
use super::{Parameters, Quadrotor};

/// What turns forces into accelerations, in one world.
struct Inertial<L> {
    inverse_mass: Real<L>,
    gravity: Vec3<L>,
    inverse_inertia: Vec3<L>,
    /// The coefficients of Euler's equations: with no torque, dωx/dt = coupling.x · ωy · ωz.
    coupling: Vec3<L>,
}

#[kernel]
impl<L: Lanes> Inertial<L> {
    fn acceleration(&self, force: Vec3<L>) -> Vec3<L> {
        force.mul_add(self.inverse_mass, self.gravity)
    }

    fn angular_acceleration(&self, Vec3 { x, y, z }: Vec3<L>, torque: Vec3<L>) -> Vec3<L> {
        self.inverse_inertia.component_mul(torque)
            + self.coupling.component_mul(Vec3::new(y * z, z * x, x * y))
    }
}

#[kernel]
impl<L: Lanes> Body<L> {
    /// `self + rate * time`.
    fn advanced(&self, rate: &Self, time: f64) -> Self {
        Self {
            position: rate.position.mul_add(time, self.position),
            orientation: advance(self.orientation, rate.orientation, time),
            velocity: rate.velocity.mul_add(time, self.velocity),
            angular_velocity: rate.angular_velocity.mul_add(time, self.angular_velocity),
        }
    }
}

#[kernel]
fn advance<L: Lanes>(orientation: Quat<L>, rate: Quat<L>, time: f64) -> Quat<L> {
    Quat { w: rate.w.mul_add(time, orientation.w), v: rate.v.mul_add(time, orientation.v) }
}

/// dq/dt = ½ q ⊗ (0, ω).
#[kernel]
fn turning<L: Lanes>(orientation: Quat<L>, angular_velocity: Vec3<L>) -> Quat<L> {
    let half = angular_velocity * 0.5;
    Quat { w: -orientation.v.dot(half), v: half.mul_add(orientation.w, orientation.v.cross(half)) }
}

/// What [`Quadrotor::inertial`] reads.
pub(super) fn inverse_inertias(k: &Context<Trace>, parameters: &Parameters) -> Vec<Real<Trace>> {
    let Vec3 { x, y, z } = parameters.inertia.vec3(k, 0);
    let (mass, gravity) = (parameters.mass.get(k, 0), parameters.gravity.get(k, 0));
    vec![1.0 / mass, -gravity, 1.0 / x, 1.0 / y, 1.0 / z, (y - z) / x, (z - x) / y, (x - y) / z]
}

#[kernel]
impl Quadrotor {
    pub(super) fn runge_kutta<L: Lanes>(&self, k: &Context<L>) {
        // A motor does not feel the body, so its four stages are taken first, one rotor at a time.
        let (mut thrusts, curve) = ([Thrust::none(); 4], self.parameters.thrust_curve.vec3(k, 0));
        for number in 0..self.spins.len() {
            let (rotor, (speed, target, lag)) = (self.rotor(k, number, curve), self.motor(k, number));
            let pace = self.dt / lag;
            let first = (target - speed) * pace;
            let second = first.mul_add(-0.5 * pace, first);
            let third = second.mul_add(-0.5 * pace, first);
            let fourth = third.mul_add(-pace, first);
            thrusts[0].add(&rotor, speed);
            thrusts[1].add(&rotor, first.mul_add(0.5, speed));
            thrusts[2].add(&rotor, second.mul_add(0.5, speed));
            thrusts[3].add(&rotor, speed + third);
            let change = (second + third).mul_add(2.0, first + fourth);
            k.set(self.state.rotor_speeds, number, change.mul_add(1.0 / 6.0, speed));
        }

        // Each stage's weight in the result, and how far along its rate the next stage is taken.
        const STAGES: [(f64, f64); 4] =
            [(1.0 / 6.0, 0.5), (1.0 / 3.0, 0.5), (1.0 / 3.0, 1.0), (1.0 / 6.0, 0.0)];
        let (start, inertial, surroundings) = (self.body(k), self.inertial(k), self.surroundings(k));
        let (mut body, mut end) = (start, start);
        for (thrust, (weight, reach)) in thrusts.iter().zip(STAGES) {
            let (force, torque) = surroundings.wrench(&body, thrust);
            let rate = Body {
                position: body.velocity,
                orientation: turning(body.orientation, body.angular_velocity),
                velocity: inertial.acceleration(force),
                angular_velocity: inertial.angular_acceleration(body.angular_velocity, torque),
            };
            (body, end) = (start.advanced(&rate, reach * self.dt), end.advanced(&rate, weight * self.dt));
        }
        self.set_body(k, end);
    }

    /// Advances the rotors by a physics step, and gives what they do at its end, or else `midway` through it.
    pub(super) fn spin_rotors<L: Lanes>(&self, k: &Context<L>, midway: bool) -> Thrust<L> {
        let (mut thrust, curve, dt) = (Thrust::none(), self.parameters.thrust_curve.vec3(k, 0), self.dt);
        for number in 0..self.spins.len() {
            // The trapezoidal rule, which keeps the lag's time constant at any step that is allowed.
            let (speed, target, lag) = self.motor(k, number);
            let speed = (target - speed).mul_add(dt / (lag + 0.5 * dt), speed);
            let felt = if midway { (k.get(self.state.rotor_speeds, number) + speed) * 0.5 } else { speed };
            thrust.add(&self.rotor(k, number, curve), felt);
            k.set(self.state.rotor_speeds, number, speed);
        }
        thrust
    }

    pub(super) fn semi_implicit_euler<L: Lanes>(&self, k: &Context<L>) {
        let (thrust, dt) = (self.spin_rotors(k, false), self.dt);
        let (body, inertial) = (self.body(k), self.inertial(k));
        let (force, torque) = self.surroundings(k).wrench(&body, &thrust);
        let velocity = inertial.acceleration(force).mul_add(dt, body.velocity);
        let angular_velocity = spin_up(&inertial, body.angular_velocity, torque, dt);
        let orientation = advance(body.orientation, turning(body.orientation, angular_velocity), dt);
        let position = velocity.mul_add(dt, body.position);
        self.set_body(k, Body { position, orientation, velocity, angular_velocity });
    }

    /// A rotor's speed, its target, and its time constant on the way there.
    fn motor<L: Lanes>(&self, k: &Context<L>, number: usize) -> (Real<L>, Real<L>, Real<L>) {
        let (speed, target) =
            (k.get(self.state.rotor_speeds, number), k.get(self.control.rotor_targets, number));
        let lag = self.parameters.motor_time_constant.get(k, number);
        (speed, target, target.lt(speed).select(lag * self.parameters.motor_slowing_factor.get(k, 0), lag))
    }

    fn inertial<L: Lanes>(&self, k: &Context<L>) -> Inertial<L> {
        let [inverse_mass, gravity, a, b, c, x, y, z] = self.inverse_inertias.get(k, 0);
        let (inverse_inertia, coupling) = (Vec3::new(a, b, c), Vec3 { x, y, z });
        Inertial { inverse_mass, gravity: Vec3::new(0.0, 0.0, gravity), inverse_inertia, coupling }
    }
}

/// The body rates after a step, by Kahan's linearly implicit rule: (I − ½ dt ∂f/∂ω) Δω = dt f(ω).
///
/// An explicit step would feed a tumbling body energy, and a fully implicit one would drain it.
#[kernel]
fn spin_up<L: Lanes>(inertial: &Inertial<L>, rates: Vec3<L>, torque: Vec3<L>, dt: f64) -> Vec3<L> {
    let half = inertial.coupling * (-0.5 * dt);
    let first = Vec3::new(1.0, half.x * rates.z, half.x * rates.y);
    let second = Vec3::new(half.y * rates.z, 1.0, half.y * rates.x);
    let third = Vec3::new(half.z * rates.y, half.z * rates.x, 1.0);

    // The inverse of a matrix with these rows has their cross products as its columns.
    let (column, push) = (second.cross(third), inertial.angular_acceleration(rates, torque));
    let change = column.mul_add(push.x, third.cross(first).mul_add(push.y, first.cross(second) * push.z));
    change.mul_add(dt / first.dot(column), rates)
}
