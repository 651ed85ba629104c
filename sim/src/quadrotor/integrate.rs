//! One physics step, by either method.

use rollcage_kernels::{Context, Lanes, Quat, Real, Vec3, kernel};

use super::Quadrotor;
use super::dynamics::{Body, Thrust};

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

#[kernel]
impl Quadrotor {
    pub(super) fn runge_kutta<L: Lanes>(&self, k: &Context<L>) {
        // A motor does not feel the body, so its four stages are taken first, one rotor at a time.
        let mut thrusts = [Thrust::none(); 4];
        for number in 0..self.spins.len() {
            let (rotor, (speed, target, lag)) = (self.rotor(k, number), self.motor(k, number));
            let pace = self.dt / lag;
            let first = (target - speed) * pace;
            let second = first - 0.5 * first * pace;
            let third = first - 0.5 * second * pace;
            let fourth = first - third * pace;
            thrusts[0].add(&rotor, speed);
            thrusts[1].add(&rotor, first.mul_add(0.5, speed));
            thrusts[2].add(&rotor, second.mul_add(0.5, speed));
            thrusts[3].add(&rotor, speed + third);
            k.set(
                self.state.rotor_speeds,
                number,
                (second + third).mul_add(2.0, first + fourth).mul_add(1.0 / 6.0, speed),
            );
        }

        let (start, inertial, dt) = (self.body(k), self.inertial(k), self.dt);
        let first = self.rate(k, &inertial, &start, &thrusts[0]);
        let second = self.rate(k, &inertial, &start.advanced(&first, 0.5 * dt), &thrusts[1]);
        let sum = first.advanced(&second, 2.0);
        let third = self.rate(k, &inertial, &start.advanced(&second, 0.5 * dt), &thrusts[2]);
        let sum = sum.advanced(&third, 2.0);
        let fourth = self.rate(k, &inertial, &start.advanced(&third, dt), &thrusts[3]);
        self.set_body(k, start.advanced(&sum.advanced(&fourth, 1.0), dt / 6.0));
    }

    pub(super) fn semi_implicit_euler<L: Lanes>(&self, k: &Context<L>) {
        let (mut thrust, dt) = (Thrust::none(), self.dt);
        for number in 0..self.spins.len() {
            // The trapezoidal rule, which keeps the lag's time constant at any step that is allowed.
            let (speed, target, lag) = self.motor(k, number);
            let speed = (target - speed).mul_add(dt / (lag + 0.5 * dt), speed);
            thrust.add(&self.rotor(k, number), speed);
            k.set(self.state.rotor_speeds, number, speed);
        }

        let (body, inertial) = (self.body(k), self.inertial(k));
        let (force, torque) = self.wrench(k, &body, &thrust);
        let velocity = inertial.acceleration(force).mul_add(dt, body.velocity);
        let angular_velocity = spin_up(&inertial, body.angular_velocity, torque, dt);
        let orientation = advance(body.orientation, turning(body.orientation, angular_velocity), dt);
        self.set_body(
            k,
            Body { position: velocity.mul_add(dt, body.position), orientation, velocity, angular_velocity },
        );
    }

    /// A rotor's speed, its target, and its time constant on the way there.
    fn motor<L: Lanes>(&self, k: &Context<L>, number: usize) -> (Real<L>, Real<L>, Real<L>) {
        let (speed, target) =
            (k.get(self.state.rotor_speeds, number), k.get(self.control.rotor_targets, number));
        let lag = self.parameters.motor_time_constant.get(k, number);
        (speed, target, target.lt(speed).select(lag * self.parameters.motor_slowing_factor.get(k, 0), lag))
    }

    fn inertial<L: Lanes>(&self, k: &Context<L>) -> Inertial<L> {
        let Vec3 { x, y, z } = self.parameters.inertia.vec3(k, 0);
        let inverse_inertia = Vec3::new(1.0 / x, 1.0 / y, 1.0 / z);
        Inertial {
            inverse_mass: 1.0 / self.parameters.mass.get(k, 0),
            gravity: Vec3::new(0.0, 0.0, -self.parameters.gravity.get(k, 0)),
            inverse_inertia,
            coupling: Vec3::new(y - z, z - x, x - y).component_mul(inverse_inertia),
        }
    }

    fn rate<L: Lanes>(
        &self,
        k: &Context<L>,
        inertial: &Inertial<L>,
        body: &Body<L>,
        thrust: &Thrust<L>,
    ) -> Body<L> {
        let (force, torque) = self.wrench(k, body, thrust);
        Body {
            position: body.velocity,
            orientation: turning(body.orientation, body.angular_velocity),
            velocity: inertial.acceleration(force),
            angular_velocity: inertial.angular_acceleration(body.angular_velocity, torque),
        }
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
