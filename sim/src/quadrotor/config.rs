//! A multirotor as a scenario describes it. Units are SI; the body frame is x forward, y left, z up.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// The vehicle, its air and its sensors. Any of these numbers can be randomised.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct QuadrotorConfig {
    /// The kind of robot.
    pub kind: Kind,
    /// Mass, in kg.
    pub mass: f64,
    /// Moments of inertia about the body's axes through the centre of mass, in kg·m².
    pub inertia: [f64; 3],
    /// The centre of mass, in the frame of the rotor positions, in m.
    #[serde(default)]
    pub center_of_mass: [f64; 3],
    /// The acceleration of gravity, downwards, in m/s².
    #[serde(default = "gravity")]
    pub gravity: f64,
    /// Where each rotor is, in m. There are from 1 to 32, and actions come in this order.
    pub rotor_positions: Vec<[f64; 3]>,
    /// Which way each rotor turns, seen from the side to which it pulls.
    pub rotor_spins: Vec<Spin>,
    /// The direction of each rotor's thrust. All pull along z if this is not given.
    pub rotor_axes: Option<Vec<[f64; 3]>>,
    /// A factor on each rotor's thrust and torque. All are 1 if this is not given.
    pub rotor_efficiencies: Option<Vec<f64>>,
    /// The rotor speeds that the lowest and the highest command give, in rad/s.
    pub rotor_speed_range: [f64; 2],
    /// `[a, b, c]` in thrust = a + b·speed + c·speed², in N for a speed in rad/s.
    pub thrust_curve: [f64; 3],
    /// A rotor's drag torque for each newton of thrust, in m.
    pub torque_ratio: f64,
    /// The time constant of each motor's first-order lag, in s.
    pub motor_time_constant: f64,
    /// How many times longer that time constant is while a motor slows down.
    #[serde(default = "one")]
    pub motor_slowing_factor: f64,
    /// Drag in proportion to airspeed along each body axis, in N·s/m.
    #[serde(default)]
    pub linear_drag: [f64; 3],
    /// Drag in proportion to airspeed squared along each body axis, in N·s²/m².
    #[serde(default)]
    pub quadratic_drag: [f64; 3],
    /// Drag in proportion to airspeed times the sum of the rotor speeds, in N·s²/m.
    #[serde(default)]
    pub rotor_drag: [f64; 3],
    /// Torque against turning about each body axis, in N·m·s.
    #[serde(default)]
    pub angular_drag: [f64; 3],
    /// The mean wind in the world frame, in m/s. It acts through drag.
    #[serde(default)]
    pub wind: [f64; 3],
    /// The standard deviation of gusts on each axis, in m/s.
    #[serde(default)]
    pub gust_speed: f64,
    /// The correlation time of gusts, in s.
    #[serde(default = "one")]
    pub gust_time_constant: f64,
    /// A steady force on the centre of mass, in the world frame, in N.
    #[serde(default)]
    pub disturbance_force: [f64; 3],
    /// A steady torque in the body frame, in N·m.
    #[serde(default)]
    pub disturbance_torque: [f64; 3],
    /// The time from an action to its effect, in s: a whole number of physics steps. A drawn value is
    /// rounded to one.
    #[serde(default)]
    pub action_delay: f64,
    /// The standard deviation of the noise on `sensor.position`, in m.
    #[serde(default)]
    pub position_noise: f64,
    /// The standard deviation of the jumps of `sensor.position` on each axis, in m.
    #[serde(default)]
    pub position_jump: f64,
    /// The time from one jump to the next, in s, with a random phase.
    #[serde(default = "one")]
    pub position_jump_interval: f64,
    /// The share of that time for which a jump lasts. With 1, each lasts until the next.
    #[serde(default = "one")]
    pub position_jump_share: f64,
    /// The rotation vector by which `sensor.rotation` is off, in the body frame, in rad.
    #[serde(default)]
    pub attitude_bias: [f64; 3],
    /// The standard deviation of the noise on each entry of `sensor.rotation`.
    #[serde(default)]
    pub rotation_noise: f64,
    /// The standard deviation of the noise on `sensor.velocity`, in m/s.
    #[serde(default)]
    pub velocity_noise: f64,
    /// The standard deviation of the noise on `sensor.gyro`, in rad/s.
    #[serde(default)]
    pub gyro_noise: f64,
    /// The bias of `sensor.gyro`, in rad/s.
    #[serde(default)]
    pub gyro_bias: [f64; 3],
    /// The standard deviation of the noise on `sensor.accelerometer`, in m/s².
    #[serde(default)]
    pub accelerometer_noise: f64,
    /// The bias of `sensor.accelerometer`, in m/s².
    #[serde(default)]
    pub accelerometer_bias: [f64; 3],
}

fn gravity() -> f64 {
    9.81
}

fn one() -> f64 {
    1.0
}

/// A kind of robot.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Kind {
    /// One rigid body with any number of rotors.
    Quadrotor,
}

/// The way a rotor turns. The body is twisted the other way.
#[derive(Clone, Copy, Debug, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Spin {
    /// Clockwise.
    Cw,
    /// Anticlockwise.
    Ccw,
}

/// What the policy's outputs, each from −1 to 1, command.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct ActionConfig {
    /// The kind of command.
    pub kind: ActionKind,
    /// For `rates`: the roll, pitch and yaw rates at full command, in rad/s. They are 10, 10 and 4 if
    /// not given.
    pub max_rates: Option<[f64; 3]>,
    /// For `rates`: angular acceleration asked for each rad/s of error, in 1/s. The three gains follow
    /// from the motor lag and the physics rate if not given.
    pub p: Option<[f64; 3]>,
    /// For `rates`: the gain on the error's integral, in 1/s².
    pub i: Option<[f64; 3]>,
    /// For `rates`: the gain against the measured angular acceleration.
    pub d: Option<[f64; 3]>,
}

/// A kind of command.
#[derive(Clone, Copy, Debug, Default, PartialEq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ActionKind {
    /// The speed of each rotor.
    #[default]
    Rotors,
    /// Total thrust and three body rates, which a PID loop follows at the physics rate.
    Rates,
}

/// How each episode begins. A `_range` is the half-width of a uniform draw on each axis.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
#[non_exhaustive]
pub struct StartConfig {
    /// The middle of the start positions, in m.
    pub position: [f64; 3],
    /// The spread of positions, in m.
    pub position_range: [f64; 3],
    /// The attitude is uniform over the rotations by at most this angle, in rad.
    pub max_angle: f64,
    /// The spread of velocities, in m/s.
    pub velocity_range: [f64; 3],
    /// The spread of body rates, in rad/s.
    pub angular_velocity_range: [f64; 3],
    /// The share of episodes that start level and at `position`, with random velocities all the same.
    pub centered_share: f64,
    /// The rotors' speed, from 0 to 1 of their range. They start at hover if this is not given.
    pub rotor_speed: Option<f64>,
    /// An expression from 0 to 1, such as a curriculum, that scales the ranges and `max_angle`.
    pub strength: Option<String>,
}
