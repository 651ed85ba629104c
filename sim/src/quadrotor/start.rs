//! The state in which an episode begins.

use std::f64::consts::PI;

use rollcage_contract::settings::{Bound, Invalid};
use rollcage_kernels::{Context, Quat, Real, Trace, Vec3, purpose};

use super::dynamics::{Body, rotor_wrenches};
use super::integrate::inverse_inertias;
use super::{Quadrotor, StartConfig};
use crate::draw::{rotation_within, uniform};

impl StartConfig {
    /// Checks each number.
    pub fn check(&self) -> Result<(), Invalid> {
        Bound::Any.check_all("start.position", &self.position)?;
        Bound::NonNegative.check_all("start.position_range", &self.position_range)?;
        Bound::NonNegative.check_all("start.velocity_range", &self.velocity_range)?;
        Bound::NonNegative.check_all("start.angular_velocity_range", &self.angular_velocity_range)?;
        Bound::Between(0.0, 1.0).check("start.centered_share", self.centered_share)?;
        Bound::Between(0.0, 1.0).check_all("start.rotor_speed", self.rotor_speed.as_slice())?;
        // π as people round it is let in.
        let angle = Bound::Between(0.0, 3.15).check("start.max_angle", self.max_angle);
        angle.map_err(|fault| fault.help("angles are in radians"))
    }
}

impl Quadrotor {
    /// Draws a start state, after the clock has restarted and the parameters have been drawn.
    /// Returns the action that counts as the last one: that which holds the rotors as they are.
    pub fn reset(&self, k: &Context<Trace>, start: &StartConfig, strength: Real<Trace>) -> Vec<f64> {
        let (stream, strength) = (self.clock.stream(k), strength.clamp(0.0, 1.0));
        let spread = |name: &str, range: [f64; 3]| {
            Vec3::from_fn(|axis| uniform(stream, name, axis).mul_add(2.0, -1.0) * range[axis] * strength)
        };
        let scattered = uniform(stream, "start.centered", 0).ge(start.centered_share).to_real();
        let (axis, angle) = rotation_within(stream, "start", start.max_angle.min(PI));
        let [x, y, z] = start.position;
        let body = Body {
            position: spread("start.position", start.position_range).mul_add(scattered, Vec3::new(x, y, z)),
            orientation: Quat::from_axis_angle(axis, angle * scattered * strength),
            velocity: spread("start.velocity", start.velocity_range),
            angular_velocity: spread("start.angular_velocity", start.angular_velocity_range),
        };
        self.set_body(k, body);
        self.rotor_wrenches.refresh(k, rotor_wrenches(k, &self.parameters, &self.spins));
        self.inverse_inertias.refresh(k, inverse_inertias(k, &self.parameters));

        let [slowest, fastest] = self.airframe.speed_range;
        for (rotor, hover) in self.airframe.hover_speeds().into_iter().enumerate() {
            let speed = self
                .rotor_speed(k, start.rotor_speed.unwrap_or((hover - slowest) / (fastest - slowest)).into());
            k.set(self.state.rotor_speeds, rotor, speed);
            k.set(self.control.rotor_targets, rotor, speed);
        }
        if !self.gust.is_empty() {
            let gust = self.normal_vector(k, 0.into(), purpose("start.gust"));
            k.set_vec3(self.gust, gust * self.parameters.gust_speed.get(k, 0));
        }
        let action = start
            .rotor_speed
            .map_or(self.action().neutral, |share| self.control.holding(&self.airframe, share));
        self.control.reset(k, &action, body.angular_velocity + self.parameters.gyro_bias.vec3(k, 0));
        action
    }
}
