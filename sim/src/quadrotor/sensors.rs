//! What the vehicle can know of itself.

use rollcage_kernels::{Context, Quat, Real, Trace, Vec3, purpose};

use super::Quadrotor;
use super::dynamics::Thrust;

/// A measurement. It is a pure function of the state and the clock, so that reading it twice in a
/// step gives the same noise, and nothing of one episode reaches the next.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Sensor {
    /// The estimated position, in the world frame.
    Position,
    /// The estimated rotation from body to world, row by row.
    Rotation,
    /// The estimated velocity, in the world frame.
    Velocity,
    /// The body rates.
    Gyro,
    /// The specific force at the centre of mass, in the body frame: +g along z at hover.
    Accelerometer,
}

impl Quadrotor {
    /// Reads a sensor, with its bias and noise.
    pub fn sense(&self, k: &Context<Trace>, sensor: Sensor) -> Vec<Real<Trace>> {
        let (body, parameters) = (self.body(k), &self.parameters);
        let (truth, noise) = match sensor {
            Sensor::Position => (vec![body.position + self.position_jump(k)], &parameters.position_noise),
            Sensor::Rotation => (
                (body.orientation * self.attitude_error(k)).to_matrix().rows.to_vec(),
                &parameters.rotation_noise,
            ),
            Sensor::Velocity => (vec![body.velocity], &parameters.velocity_noise),
            Sensor::Gyro => {
                (vec![body.angular_velocity + parameters.gyro_bias.vec3(k, 0)], &parameters.gyro_noise)
            }
            Sensor::Accelerometer => (
                vec![self.specific_force(k) + parameters.accelerometer_bias.vec3(k, 0)],
                &parameters.accelerometer_noise,
            ),
        };
        let (stream, step) = (self.clock.stream(k), self.clock.steps(k));
        let draw = |entry: usize| stream.normal(step, purpose(noise.name()), entry);
        let entries = truth.into_iter().flat_map(Vec3::to_array).enumerate();
        entries.map(|(entry, value)| draw(entry).mul_add(noise.get(k, 0), value)).collect()
    }

    fn position_jump(&self, k: &Context<Trace>) -> Vec3<Trace> {
        let (parameters, stream) = (&self.parameters, self.clock.stream(k));
        let time = self.clock.steps(k).to_real() * (self.dt * self.substeps as f64);
        let jumps =
            time / parameters.position_jump_interval.get(k, 0) + stream.uniform(0, purpose("jump.phase"), 0);
        let is_off = (jumps - jumps.floor()).lt(parameters.position_jump_share.get(k, 0));
        let size = is_off.to_real() * parameters.position_jump.get(k, 0);
        Vec3::from_fn(|axis| stream.normal(jumps.to_int(), purpose("jump"), axis) * size)
    }

    fn attitude_error(&self, k: &Context<Trace>) -> Quat<Trace> {
        let bias = self.parameters.attitude_bias.vec3(k, 0);
        Quat::from_axis_angle(bias * (1.0 / bias.norm().max(1e-12)), bias.norm())
    }

    fn specific_force(&self, k: &Context<Trace>) -> Vec3<Trace> {
        let (body, mut thrust, curve) =
            (self.body(k), Thrust::none(), self.parameters.thrust_curve.vec3(k, 0));
        for rotor in 0..self.spins.len() {
            thrust.add(&self.rotor(k, rotor, curve), k.get(self.state.rotor_speeds, rotor));
        }
        let (force, _) = self.surroundings(k).wrench(&body, &thrust);
        body.orientation.conjugate().rotate(force) * (1.0 / self.parameters.mass.get(k, 0))
    }
}
