//! The simulated robot's sensors, as messages.

use nalgebra::{Matrix3, Quaternion, UnitQuaternion, Vector3};
use rollcage_contract::{Encoding, Step, VecEnv};
use rollcage_envs::{Task, TaskModel};
use serde::Serialize;

use super::messages::*;
use super::wiring::{Reader, STEERING, Sensed};
use crate::Result;
use crate::senses::{image_bytes, sentence};

/// What a message is made from.
pub(super) struct Moment<'a> {
    pub(super) task: &'a Task,
    pub(super) step: &'a Step,
    pub(super) stamp: Time,
}

/// Publishes one topic.
pub(super) type Outlet = Box<dyn FnMut(&Moment<'_>) -> Result<()>>;

/// Where messages go.
pub(super) trait Sink {
    /// A topic, for messages of this package and type.
    fn sender<M: Serialize + 'static>(&mut self, name: &str, kind: [&str; 2]) -> Result<Sender<M>>;
}

pub(super) type Sender<M> = Box<dyn FnMut(M) -> Result<()>>;

/// The frame that the world is.
pub(super) const WORLD: &str = "odom";
pub(super) const BASE: &str = "base_link";

impl Moment<'_> {
    pub(super) fn header(&self, frame: &str) -> Header {
        Header { stamp: self.stamp.clone(), frame_id: frame.to_owned() }
    }
}

fn three(values: &[f64]) -> [f64; 3] {
    [values[0], values[1], values[2]]
}

/// From w, x, y, z, or from a matrix by rows that may have noise.
fn rotation(values: &[f64]) -> UnitQuaternion<f64> {
    match *values {
        [w, x, y, z] => UnitQuaternion::from_quaternion(Quaternion::new(w, x, y, z)),
        _ => {
            let parts = Matrix3::from_row_slice(values).svd(true, true);
            let nearest = parts.u.unwrap_or_default() * parts.v_t.unwrap_or_default();
            UnitQuaternion::from_rotation_matrix(&nalgebra::Rotation3::from_matrix_unchecked(nearest))
        }
    }
}

/// A topic in the making.
struct Maker<'a, S> {
    sink: &'a mut S,
    task: &'a Task,
    reader: &'a Reader,
}

impl<S: Sink> Maker<'_, S> {
    /// `make` is given the first agent's values of the `quantities`.
    fn outlet<M: Serialize + 'static>(
        self,
        quantities: &[&str],
        make: impl Fn(&Moment<'_>, Vec<Vec<f64>>) -> Result<M> + 'static,
    ) -> Result<Outlet> {
        let mut send = self.sink.sender::<M>(&self.reader.topic, self.reader.message.type_name())?;
        let probes = quantities.iter().map(|name| self.task.probe_quantity(name));
        let mut probes = probes.collect::<std::result::Result<Vec<_>, _>>()?;
        Ok(Box::new(move |now| {
            let first = |all: Vec<f64>| all[..all.len() / now.task.columns()].to_vec();
            let values = probes.iter_mut().map(|probe| probe.read(now.task).map(first));
            send(make(now, values.collect::<std::result::Result<_, _>>()?)?)
        }))
    }
}

pub(super) fn outlet(
    sink: &mut impl Sink,
    model: &TaskModel,
    task: &Task,
    reader: &Reader,
) -> Result<Outlet> {
    let (maker, own) = (Maker { sink, task, reader }, [reader.feeds[0].input.as_str()]);
    match reader.message.clone() {
        Sensed::JointState => joint_states(maker, model),
        Sensed::Imu => imu(maker, model),
        Sensed::Odometry => odometry(maker, model),
        Sensed::PoseStamped => maker.outlet(&own, |now, values| {
            Ok(PoseStamped {
                header: now.header(WORLD),
                pose: Pose { position: three(&values[0]), orientation: [0.0, 0.0, 0.0, 1.0] },
            })
        }),
        Sensed::Twist => maker.outlet(&["twist.linear", "twist.angular"], |_, values| {
            Ok(Twist { linear: [values[0][0], values[0][1], 0.0], angular: [0.0, 0.0, values[1][0]] })
        }),
        Sensed::LaserScan { angles, width, near, far } => maker.outlet(&own, move |now, values| {
            let range = |range: &f64| if *range as f32 >= far as f32 { f32::INFINITY } else { *range as f32 };
            Ok(LaserScan {
                header: now.header("laser"),
                angle_min: angles[0] as f32,
                angle_max: angles[angles.len() - 1] as f32,
                angle_increment: width as f32,
                range_min: near as f32,
                range_max: far as f32,
                ranges: values[0].iter().map(range).collect(),
                ..LaserScan::default()
            })
        }),
        Sensed::Image { number, .. } => maker.outlet(&[], move |now, _| image(now, number)),
        Sensed::String => maker.outlet(&[], |now, _| sentence(now.task, now.step)),
        Sensed::Float64MultiArray { .. } => maker
            .outlet(&own, |_, values| Ok(Float64MultiArray { data: values.concat(), ..Default::default() })),
    }
}

fn joint_states(maker: Maker<'_, impl Sink>, model: &TaskModel) -> Result<Outlet> {
    let (name, quantities): (Vec<String>, &[&str]) = match model.is_driving() {
        true => (vec![STEERING.to_owned()], &["car.steering"]),
        false => (
            model.contract().joints.iter().map(|joint| joint.name.clone()).collect(),
            &["joints.position", "joints.velocity", "joints.torque"],
        ),
    };
    maker.outlet(quantities, move |now, values| {
        let [position, velocity, effort] = [0, 1, 2].map(|at| values.get(at).cloned().unwrap_or_default());
        Ok(JointState { header: now.header(""), name: name.clone(), position, velocity, effort })
    })
}

fn imu(maker: Maker<'_, impl Sink>, model: &TaskModel) -> Result<Outlet> {
    let all = match model.quadrotor() {
        Some(_) => ["sensor.rotation", "sensor.gyro", "sensor.accelerometer"],
        None => ["imu.orientation", "imu.gyro", "imu.accelerometer"],
    };
    // Physics measures the acceleration only for a task that reads it.
    let quantities = &all[..2 + usize::from(maker.task.probe_quantity(all[2]).is_ok())];
    let frame = model.contract().imu.clone().unwrap_or(BASE.to_owned());
    maker.outlet(quantities, move |now, values| {
        let (orientation, angular_velocity) = (rotation(&values[0]).coords.into(), three(&values[1]));
        let mut imu = Imu { header: now.header(&frame), orientation, angular_velocity, ..Imu::default() };
        match values.get(2) {
            Some(acceleration) => imu.linear_acceleration = three(acceleration),
            None => imu.linear_acceleration_covariance[0] = -1.0,
        }
        Ok(imu)
    })
}

fn odometry(maker: Maker<'_, impl Sink>, model: &TaskModel) -> Result<Outlet> {
    let flies = model.quadrotor().is_some();
    let quantities = match flies {
        true => ["sensor.position", "sensor.rotation", "sensor.velocity", "sensor.gyro"],
        false => [
            "base.position",
            "base.orientation",
            "base.body_velocity",
            if model.is_driving() { "car.yaw_rate" } else { "base.angular_velocity" },
        ],
    };
    maker.outlet(&quantities, move |now, values| {
        let (turn, velocity) = (rotation(&values[1]), Vector3::from(three(&values[2])));
        let linear = if flies { turn.inverse() * velocity } else { velocity }.into();
        let angular = if let [yaw_rate] = values[3][..] { [0.0, 0.0, yaw_rate] } else { three(&values[3]) };
        Ok(Odometry {
            header: now.header(WORLD),
            child_frame_id: BASE.to_owned(),
            pose: Pose { position: three(&values[0]), orientation: turn.coords.into() },
            twist: Twist { linear, angular },
            ..Odometry::default()
        })
    })
}

fn image(now: &Moment<'_>, number: usize) -> Result<Image> {
    let (about, bytes) = (&now.task.contract().images[number], image_bytes(now.task, now.step, number)?);
    let [height, width, depth] = about.shape;
    let (encoding, data) = match about.encoding {
        Some(Encoding::Srgb) => ("rgb8".to_owned(), bytes),
        Some(Encoding::Distance { step_m, .. }) => {
            let distance = |pixel: &[u8]| match pixel.iter().all(|byte| *byte == u8::MAX) {
                true => f32::INFINITY,
                false => {
                    (pixel.iter().fold(0.0, |count, byte| 256.0 * count + f64::from(*byte)) * step_m) as f32
                }
            };
            (
                "32FC1".to_owned(),
                bytes.chunks(depth).flat_map(|pixel| distance(pixel).to_le_bytes()).collect(),
            )
        }
        _ => (format!("8UC{depth}"), bytes),
    };
    let step = (data.len() / height) as u32;
    Ok(Image {
        header: now.header(&about.name),
        height: height as u32,
        width: width as u32,
        encoding,
        is_bigendian: 0,
        step,
        data,
    })
}
