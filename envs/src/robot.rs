//! The quadrotor's quantities.

use std::sync::Arc;

use rollcage_kernels::{Context, Reals, Trace, Vec3};
use rollcage_sim::quadrotor::{Quadrotor, Sensor};

use crate::quantity::Quantities;
use crate::{Quantity, Value};

/// The fields that physics advances, by the names of their quantities.
pub(crate) fn moving_parts(robot: &Quadrotor) -> [(&'static str, Reals); 5] {
    let state = robot.state;
    [
        ("base.position", state.position),
        ("base.orientation", state.orientation),
        ("base.velocity", state.velocity),
        ("base.angular_velocity", state.angular_velocity),
        ("rotors.speed", state.rotor_speeds),
    ]
}

pub(crate) fn quantities(robot: &Quadrotor) -> Quantities {
    let (state, shared) = (robot.state, Arc::new(robot.clone()));
    let in_body = move |k: &Context<Trace>, vector: Vec3<Trace>| -> Value {
        (k.get_quat(state.orientation).to_matrix().transpose() * vector).into()
    };
    let air = Arc::clone(&shared);
    let truths = [
        ("base.position", Quantity::stored("The centre of mass.", "m", state.position).in_frame("world")),
        ("base.orientation", Quantity::stored("From body to world: w, x, y, z.", "1", state.orientation)),
        (
            "base.rotation",
            Quantity::new("The same as a matrix, row by row.", "1", move |k| {
                k.get_quat(state.orientation).to_matrix().rows.into_iter().flat_map(Vec3::to_array).collect()
            }),
        ),
        (
            "base.velocity",
            Quantity::stored("Of the centre of mass.", "m/s", state.velocity).in_frame("world"),
        ),
        (
            "base.body_velocity",
            Quantity::new("Of the centre of mass.", "m/s", move |k| in_body(k, k.get_vec3(state.velocity)))
                .in_frame("body"),
        ),
        (
            "base.angular_velocity",
            Quantity::stored("The body rates.", "rad/s", state.angular_velocity).in_frame("body"),
        ),
        (
            "base.down",
            Quantity::new("The direction of gravity.", "1", move |k| in_body(k, Vec3::new(0.0, 0.0, -1.0)))
                .in_frame("body"),
        ),
        ("rotors.speed", Quantity::stored("Each rotor's speed.", "rad/s", state.rotor_speeds)),
        (
            "air.velocity",
            Quantity::new("The wind, gusts included.", "m/s", move |k| air.wind(k).into()).in_frame("world"),
        ),
    ];
    let mut quantities: Quantities =
        truths.into_iter().map(|(name, truth)| (name.to_owned(), truth.privileged())).collect();

    for (name, sensor, meaning, unit, frame) in [
        ("position", Sensor::Position, "`base.position` with noise.", "m", Some("world")),
        ("rotation", Sensor::Rotation, "`base.rotation` with noise.", "1", None),
        ("velocity", Sensor::Velocity, "`base.velocity` with noise.", "m/s", Some("world")),
        ("gyro", Sensor::Gyro, "`base.angular_velocity` with bias and noise.", "rad/s", Some("body")),
        (
            "accelerometer",
            Sensor::Accelerometer,
            "Specific force, with bias and noise.",
            "m/s²",
            Some("body"),
        ),
    ] {
        let robot = Arc::clone(&shared);
        let quantity = Quantity::new(meaning, unit, move |k| robot.sense(k, sensor).into_iter().collect());
        quantities.insert(format!("sensor.{name}"), Quantity { frame, ..quantity });
    }

    for parameter in robot.parameters.all() {
        let (name, unit) = (format!("robot.{}", parameter.name()), parameter.unit());
        let parameter = parameter.clone();
        let quantity = Quantity::new("This world's value of the parameter.", unit, move |k| {
            (0..parameter.nominal().len()).map(|component| parameter.get(k, component)).collect()
        });
        quantities.insert(name, quantity.privileged());
    }
    quantities
}
