//! What the vehicle can know of itself.

use rollcage_kernels::{Context, Real, Trace, Vec3, purpose};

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
            Sensor::Position => (vec![body.position], &parameters.position_noise),
            Sensor::Rotation => (body.orientation.to_matrix().rows.to_vec(), &parameters.rotation_noise),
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
