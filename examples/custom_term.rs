//! The whole command line, with one more term that scenarios can name.
//!
//! ```text
//! cargo run --release --example custom_term -- train examples/custom-term.toml
//! ```

use std::process::ExitCode;

use rollcage::contract::settings::{Bound, Invalid};
use rollcage::envs::{Scope, Term, Terms, Value};
use rollcage::kernels::Real;
use serde::Deserialize;

/// The electrical power that the motors draw, in W. The fields are the scenario's `params`.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RotorPower {
    motor_efficiency: f64,
}

impl Term for RotorPower {
    /// This runs when the task is made. What it computes then runs in every world, on any device.
    fn evaluate(&self, world: &Scope<'_>) -> Result<Value, Invalid> {
        Bound::Between(0.01, 1.0).check("params.motor_efficiency", self.motor_efficiency)?;
        let curve = world.get("robot.thrust_curve")?.vec3()?;
        let torque_ratio = world.get("robot.torque_ratio")?.number()?;

        let mut shaft_power = Real::from(0.0);
        for speed in world.get("rotors.speed")?.numbers() {
            let thrust = curve.x + curve.y * speed + curve.z * speed.square();
            shaft_power += thrust * torque_ratio * speed;
        }
        Ok((shaft_power / self.motor_efficiency).into())
    }
}

fn main() -> ExitCode {
    rollcage::main(&Terms::default().with::<RotorPower>("rotor_power"))
}
