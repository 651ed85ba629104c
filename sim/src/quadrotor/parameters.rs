//! The quadrotor's parameters, checked and ready for kernels.

use rollcage_contract::settings::Bound::{Any, NonNegative, Positive};
use rollcage_contract::settings::{Bound, Invalid};

use super::QuadrotorConfig;
use crate::Parameter;

const MOST_ROTORS: usize = 32;

macro_rules! parameters {
    ($config:ident, $rotors:ident; $($name:ident [$unit:literal, $bound:expr] = $nominal:expr;)*) => {
        /// Each is described by the key of the same name in [`QuadrotorConfig`].
        #[derive(Clone, Debug)]
        pub struct Parameters {
            $(
                #[doc = concat!("`robot.", stringify!($name), "`.")]
                pub $name: Parameter,
            )*
        }

        impl Parameters {
            pub(super) fn new($config: &QuadrotorConfig) -> Result<Self, Invalid> {
                let $rotors = $config.rotor_positions.len();
                let parameters = Self { $($name: Parameter::new(stringify!($name), $unit, $bound, Vec::from($nominal))?,)* };
                check($config)?;
                Ok(parameters)
            }

            /// All of them.
            pub fn all(&self) -> Vec<&Parameter> {
                vec![$(&self.$name),*]
            }

            pub(super) fn all_mut(&mut self) -> Vec<&mut Parameter> {
                vec![$(&mut self.$name),*]
            }
        }
    };
}

parameters! {
    config, rotors;
    mass ["kg", Positive] = [config.mass];
    inertia ["kg·m²", Positive] = config.inertia;
    center_of_mass ["m", Any] = config.center_of_mass;
    gravity ["m/s²", NonNegative] = [config.gravity];
    rotor_positions ["m", Any] = config.rotor_positions.concat();
    rotor_axes ["1", Any] = unit_axes(config);
    rotor_efficiencies ["1", NonNegative] = config.rotor_efficiencies.clone().unwrap_or(vec![1.0; rotors]);
    rotor_speed_range ["rad/s", NonNegative] = config.rotor_speed_range;
    thrust_curve ["N, N·s, N·s²", Any] = config.thrust_curve;
    torque_ratio ["m", NonNegative] = [config.torque_ratio];
    motor_time_constant ["s", Positive] = vec![config.motor_time_constant; rotors];
    motor_slowing_factor ["1", Positive] = [config.motor_slowing_factor];
    linear_drag ["N·s/m", NonNegative] = config.linear_drag;
    quadratic_drag ["N·s²/m²", NonNegative] = config.quadratic_drag;
    rotor_drag ["N·s²/m", NonNegative] = config.rotor_drag;
    angular_drag ["N·m·s", NonNegative] = config.angular_drag;
    wind ["m/s", Any] = config.wind;
    gust_speed ["m/s", NonNegative] = [config.gust_speed];
    gust_time_constant ["s", Positive] = [config.gust_time_constant];
    disturbance_force ["N", Any] = config.disturbance_force;
    disturbance_torque ["N·m", Any] = config.disturbance_torque;
    action_delay ["s", NonNegative] = [config.action_delay];
    position_noise ["m", NonNegative] = [config.position_noise];
    position_jump ["m", NonNegative] = [config.position_jump];
    position_jump_interval ["s", Positive] = [config.position_jump_interval];
    position_jump_share ["1", Bound::Between(0.0, 1.0)] = [config.position_jump_share];
    attitude_bias ["rad", Bound::Between(-3.15, 3.15)] = config.attitude_bias;
    rotation_noise ["1", NonNegative] = [config.rotation_noise];
    velocity_noise ["m/s", NonNegative] = [config.velocity_noise];
    gyro_noise ["rad/s", NonNegative] = [config.gyro_noise];
    gyro_bias ["rad/s", Any] = config.gyro_bias;
    accelerometer_noise ["m/s²", NonNegative] = [config.accelerometer_noise];
    accelerometer_bias ["m/s²", Any] = config.accelerometer_bias;
}

fn length(axis: &[f64; 3]) -> f64 {
    axis[0].hypot(axis[1]).hypot(axis[2])
}

fn unit_axes(config: &QuadrotorConfig) -> Vec<f64> {
    let axes = config.rotor_axes.clone().unwrap_or(vec![[0.0, 0.0, 1.0]; config.rotor_positions.len()]);
    axes.iter()
        .flat_map(|axis| axis.map(|component| component / length(axis).max(f64::MIN_POSITIVE)))
        .collect()
}

/// What the bounds of single numbers cannot say.
fn check(config: &QuadrotorConfig) -> Result<(), Invalid> {
    let rotors = config.rotor_positions.len();
    Bound::Between(1.0, MOST_ROTORS as f64).check("", rotors as f64).map_err(|fault| {
        Invalid::new("robot.rotor_positions", format!("the number of rotors {}", fault.message))
    })?;
    for (key, count) in [
        ("robot.rotor_spins", Some(config.rotor_spins.len())),
        ("robot.rotor_axes", config.rotor_axes.as_ref().map(Vec::len)),
        ("robot.rotor_efficiencies", config.rotor_efficiencies.as_ref().map(Vec::len)),
    ] {
        if let Some(count) = count.filter(|count| *count != rotors) {
            return Err(Invalid::new(
                key,
                format!("has {count} entries, but there are {rotors} rotor positions"),
            ));
        }
    }
    if config.rotor_axes.iter().flatten().any(|axis| length(axis) < 1e-9) {
        return Err(Invalid::new("robot.rotor_axes", "an axis has no length"));
    }

    // The margin lets in a flat frame whose measured moments are a little off.
    if config.inertia.iter().any(|moment| *moment > 1.05 * (config.inertia.iter().sum::<f64>() - moment)) {
        return Err(Invalid::new(
            "robot.inertia",
            "no body has one moment larger than the sum of the other two",
        ));
    }
    let [slowest, fastest] = config.rotor_speed_range;
    if slowest >= fastest {
        return Err(Invalid::new("robot.rotor_speed_range", "the second speed must be above the first"));
    }
    let [a, b, c] = config.thrust_curve;
    if b + 2.0 * c * fastest <= 0.0
        || b + c * (slowest + fastest) <= 0.0
        || a + (b + c * fastest) * fastest <= 0.0
    {
        return Err(Invalid::new(
            "robot.thrust_curve",
            "thrust must be positive, and rising, at the highest speed",
        ));
    }
    Ok(())
}
