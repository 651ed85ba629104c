//! Joints' commands and states in a ROS 2 bag.

use std::collections::BTreeSet;

use byteorder::{BigEndian, LittleEndian};
use serde::de::DeserializeOwned;

use super::log::{Channels, Read};
use crate::ros::messages::{JointState, JointTrajectory};

/// A `JointState` on a topic with one of these in its name is a command.
const COMMAND_WORDS: [&str; 4] = ["command", "cmd", "target", "goal"];

fn decode<M: DeserializeOwned>(message: &mcap::Message<'_>) -> Read<M> {
    let decoded = match &message.data[..] {
        [0, 0, _, _, body @ ..] => cdr_encoding::from_bytes::<M, BigEndian>(body).ok(),
        [0, 1, _, _, body @ ..] => cdr_encoding::from_bytes::<M, LittleEndian>(body).ok(),
        _ => None,
    };
    decoded
        .map(|decoded| decoded.0)
        .ok_or_else(|| format!("a message on {} cannot be decoded", message.channel.topic))
}

/// Each joint gets the channels `NAME.command`, `NAME.position` and `NAME.effort`. Times are those of recording,
/// from the first message, since a command often has no stamp.
pub(super) fn read(bytes: &[u8]) -> Read<Channels> {
    let damaged = |error: mcap::McapError| format!("it is cut off or damaged: {error}");
    let (mut samples, mut topics) = (Vec::new(), BTreeSet::new());
    for message in mcap::MessageStream::new(bytes).map_err(damaged)? {
        let message = message.map_err(damaged)?;
        let (topic, kind) =
            (&message.channel.topic, message.channel.schema.as_ref().map_or("", |schema| &schema.name));
        let mut add = |part: &str, names: &[String], values: &[f64]| {
            let own = names.iter().zip(values).filter(|(_, value)| part != "effort" || !value.is_nan());
            samples.extend(own.map(|(name, value)| (message.log_time, format!("{name}.{part}"), *value)));
            topics.extend(
                names.iter().take(values.len()).map(|name| (format!("{name}.{part}"), topic.clone())),
            );
        };
        if kind == "sensor_msgs/msg/JointState" {
            let state: JointState = decode(&message)?;
            if COMMAND_WORDS.iter().any(|word| topic.contains(word)) {
                add("command", &state.name, &state.position);
            } else {
                add("position", &state.name, &state.position);
                add("effort", &state.name, &state.effort);
            }
        } else if kind == "trajectory_msgs/msg/JointTrajectory" {
            let path: JointTrajectory = decode(&message)?;
            match &path.points[..] {
                [] => {}
                [point] => add("command", &path.joint_names, &point.positions),
                _ => {
                    return Err(format!(
                        "a trajectory on {topic} has several points; record one command at a time"
                    ));
                }
            }
        }
    }
    if let Some(((name, first), (_, second))) =
        topics.iter().zip(topics.iter().skip(1)).find(|(first, second)| first.0 == second.0)
    {
        return Err(format!("both {first} and {second} give {name}; filter one out with `mcap filter`"));
    }
    if samples.is_empty() {
        return Err("it has no JointState or JointTrajectory messages of ROS 2".to_owned());
    }
    samples.sort_by_key(|sample| sample.0);
    let (start, mut channels) = (samples[0].0, Channels::new());
    for (time, name, value) in samples {
        channels.entry(name).or_default().push(1e-9 * (time - start) as f64, value);
    }
    Ok(channels)
}
