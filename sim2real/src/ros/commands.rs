//! A node's commands, as the simulated robot's orders.

use rollcage_envs::{Order, OrderKind};
use serde::de::DeserializeOwned;

use super::link::{Link, fault};
use super::messages::{AckermannDrive, Float64MultiArray, JointTrajectory, Twist};
use super::wiring::{COMMANDS, Commanded, Writer};
use crate::Result;
use crate::error::refuse;

/// A message's orders, given the robot's speed in m/s; or what is wrong with it.
type Decoded = std::result::Result<Vec<f64>, String>;

trait Source {
    fn take(&self, speed: f64) -> Result<Option<Decoded>>;
}

impl<M: DeserializeOwned + 'static, F: Fn(M, f64) -> Decoded> Source for (ros2_client::Subscription<M>, F) {
    fn take(&self, speed: f64) -> Result<Option<Decoded>> {
        Ok(self.0.take().map_err(fault)?.map(|(message, _)| self.1(message, speed)))
    }
}

struct Inlet {
    topic: &'static str,
    source: Box<dyn Source>,
    /// The numbers of its orders.
    orders: Vec<usize>,
}

pub(super) struct Commands {
    /// The first is the array of all.
    inlets: Vec<Inlet>,
    /// The latest value of each order, and whether it has come since the last step.
    pub(super) values: Vec<f64>,
    pub(super) fresh: Vec<bool>,
}

impl Commands {
    /// `dt` is the control step, in s.
    pub(super) fn new(
        link: &mut Link,
        writers: &[Writer],
        orders: &[Order],
        dt: f64,
        is_reliable: bool,
    ) -> Result<Self> {
        let all = Writer {
            topic: COMMANDS,
            message: Commanded::Float64MultiArray,
            kind: OrderKind::Control,
            commands: (0..orders.len()).collect(),
        };
        let mut inlets = Vec::new();
        for Writer { topic, message, kind, commands } in [&all].into_iter().chain(writers) {
            let (name, kind) = (message.type_name(), *kind);
            let source: Box<dyn Source> = match message {
                Commanded::Float64MultiArray => {
                    Box::new((link.subscription(topic, name, is_reliable)?, |array: Float64MultiArray, _| {
                        Ok(array.data)
                    }))
                }
                Commanded::Twist => {
                    Box::new((link.subscription(topic, name, is_reliable)?, |twist: Twist, _| {
                        Ok(vec![twist.linear[0], twist.angular[2]])
                    }))
                }
                Commanded::AckermannDrive => Box::new((
                    link.subscription(topic, name, is_reliable)?,
                    move |wish: AckermannDrive, speed| Ok(drive(&wish, speed, dt)),
                )),
                Commanded::JointTrajectory => {
                    let joints: Vec<String> = commands.iter().map(|at| orders[*at].name.clone()).collect();
                    Box::new((
                        link.subscription(topic, name, is_reliable)?,
                        move |path: JointTrajectory, _| targets(&path, &joints, kind),
                    ))
                }
            };
            inlets.push(Inlet { topic, source, orders: commands.clone() });
        }
        Ok(Self {
            inlets,
            values: orders.iter().map(|order| order.rest).collect(),
            fresh: vec![false; orders.len()],
        })
    }

    /// Whether some node publishes every order.
    pub(super) fn are_published(&self, link: &Link) -> bool {
        let is_published = |inlet: &Inlet| link.is_published(inlet.topic);
        is_published(&self.inlets[0]) || self.inlets[1..].iter().all(is_published)
    }

    /// Takes in the messages that have come.
    pub(super) fn receive(&mut self, speed: f64) -> Result<()> {
        for Inlet { topic, source, orders } in &self.inlets {
            while let Some(decoded) = source.take(speed)? {
                let checked = decoded.and_then(|values| match values.len() {
                    count if count != orders.len() => {
                        Err(format!("has {count} values, and the robot takes {}", orders.len()))
                    }
                    _ if values.iter().any(|value| !value.is_finite()) => {
                        Err("has a value that is not finite".to_owned())
                    }
                    _ => Ok(values),
                });
                for (at, value) in orders
                    .iter()
                    .zip(checked.or_else(|reason| refuse(format!("a command on `{topic}` {reason}")))?)
                {
                    (self.values[*at], self.fresh[*at]) = (value, true);
                }
            }
        }
        Ok(())
    }

    /// The standard topics that have had no message since the last step.
    pub(super) fn awaited(&self) -> Vec<&'static str> {
        self.inlets[1..]
            .iter()
            .filter(|inlet| !self.fresh[inlet.orders[0]])
            .map(|inlet| inlet.topic)
            .collect()
    }
}

/// The steering angle, and the acceleration that reaches the speed. A limit of zero is no limit.
fn drive(wish: &AckermannDrive, speed: f64, dt: f64) -> Vec<f64> {
    let (needed, limit) = ((f64::from(wish.speed) - speed) / dt, f64::from(wish.acceleration.abs()));
    vec![wish.steering_angle.into(), if limit > 0.0 { needed.clamp(-limit, limit) } else { needed }]
}

fn targets(path: &JointTrajectory, joints: &[String], kind: OrderKind) -> Decoded {
    let [point] = &path.points[..] else {
        return Err(format!("has {} points, and the robot follows one at a time", path.points.len()));
    };
    let values = match kind {
        OrderKind::Position => &point.positions,
        OrderKind::Velocity => &point.velocities,
        _ => &point.effort,
    };
    let target = |joint: &String| {
        let at = path.joint_names.iter().position(|name| name == joint);
        at.and_then(|at| values.get(at).copied())
            .ok_or_else(|| format!("has no value for the joint `{joint}`"))
    };
    joints.iter().map(target).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ros::messages::TrajectoryPoint;

    #[test]
    fn a_drive_reaches_its_speed_within_its_limit() {
        let wish = |speed, acceleration| AckermannDrive {
            steering_angle: 0.25,
            speed,
            acceleration,
            ..Default::default()
        };
        assert_eq!(drive(&wish(4.5, 2.0), 4.0, 0.25), [0.25, 2.0]);
        assert_eq!(drive(&wish(0.0, 3.0), 4.0, 0.25), [0.25, -3.0]);
        assert_eq!(drive(&wish(0.0, 0.0), 4.0, 0.25), [0.25, -16.0]);
    }

    #[test]
    fn a_trajectory_is_read_by_name() {
        let names = |names: &[&str]| names.iter().map(|name| (*name).to_owned()).collect::<Vec<_>>();
        let point = TrajectoryPoint { positions: vec![1.0, 2.0, 3.0], ..Default::default() };
        let path = JointTrajectory {
            joint_names: names(&["b", "extra", "a"]),
            points: vec![point],
            ..Default::default()
        };
        assert_eq!(targets(&path, &names(&["a", "b"]), OrderKind::Position), Ok(vec![3.0, 1.0]));
        assert!(targets(&path, &names(&["a"]), OrderKind::Velocity).unwrap_err().contains("`a`"));
    }
}
