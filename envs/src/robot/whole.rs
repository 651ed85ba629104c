//! The quantities of an articulated robot as a whole: its base, its joints and its sensors.

use rollcage_sim::scene::model::{Frame, SensorKind};

use super::Parts;
use super::parts::{Entry, OF_FRAME, OF_JOINT, OF_MASS};
use crate::Quantity;
use crate::expression::part_name;
use crate::quantity::Quantities;

#[rustfmt::skip]
const OF_IMU: [Entry; 3] = [
    ("gyro", "rad/s", Some("imu"), "The angular velocity at `robot.imu`."),
    ("down", "1", Some("imu"), "The world's −z axis: projected gravity."),
    ("orientation", "1", None, "From its frame to the world: w, x, y, z."),
];

impl Parts {
    pub(super) fn whole(&self) -> Quantities {
        let (scene, state, mut all) = (&self.0.scene, self.physics().state(), Quantities::new());
        for (entries, frame) in
            [(&OF_FRAME[..], Frame::Body(scene.base)), (&OF_MASS, Frame::Inertial(scene.base))]
        {
            all.extend(
                entries.iter().map(|entry| (format!("base.{}", entry.0), self.frames(entry, vec![frame]))),
            );
        }
        for entry in OF_JOINT.iter().filter(|_| !scene.joints().is_empty()) {
            all.insert(format!("joints.{}", entry.0), self.joints(entry, scene.joints()));
        }

        if let Some((site, tool)) = self.0.tool_site.zip(self.0.control.tool.clone()) {
            // The joints say where it is, if the base stays where it was put.
            let privileged = scene.model.weld(scene.base) != 0;
            for entry in &OF_FRAME {
                let quantity = Quantity { privileged, ..self.frames(entry, vec![Frame::Site(site)]) };
                all.insert(format!("tool.{}", entry.0), quantity);
            }
            let (qpos, meaning) = (state.qpos, "Its rotation vector from the default pose.");
            let turn = Quantity::new(meaning, "rad", move |k| tool.measure(k, qpos)[1].into());
            all.insert("tool.turn".to_owned(), turn.in_frame("base"));
        }

        for entry in &OF_IMU {
            all.insert(
                format!("imu.{}", entry.0),
                Quantity { privileged: false, ..self.frames(entry, vec![scene.imu]) },
            );
        }
        let accelerometer = vec![(SensorKind::Accelerometer(self.0.imu_site), None)];
        let accelerometer = self.measured("Specific force in the last physics step.", accelerometer);
        all.insert("imu.accelerometer".to_owned(), accelerometer.in_frame("imu"));
        for (at, sensor) in
            scene.model.sensors.iter().enumerate().filter(|(_, sensor)| !sensor.name.is_empty())
        {
            all.insert(part_name("sensor", &sensor.name), self.sensors(&[at]));
        }

        for (name, meaning, field) in [
            ("qpos", "MuJoCo's `qpos`, of the whole scene.", state.qpos),
            ("qvel", "MuJoCo's `qvel`.", state.qvel),
            ("act", "The actuators' activations.", state.act),
            ("ctrl", "The actuators' controls.", state.ctrl),
            (
                "actuator_force",
                "Each actuator's force in the last physics step, before its gear.",
                state.actuator_force,
            ),
        ] {
            let quantity = Quantity::stored(meaning, "mixed", field).privileged();
            all.extend((!field.is_empty()).then(|| (format!("state.{name}"), quantity)));
        }
        all
    }
}
