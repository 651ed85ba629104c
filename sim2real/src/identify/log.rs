//! A log, whatever its format: named channels over time.

use indexmap::IndexMap;

use super::{bag, crazyflie, table};
use crate::{Error, Result};

/// No time in s may be further from zero. Up to here a microsecond still counts, and it is three centuries of Unix time.
const LATEST: f64 = 1e10;

/// What a robot recorded.
pub struct Log {
    name: String,
    pub(super) channels: IndexMap<String, Channel>,
}

#[derive(Clone, Default)]
pub(super) struct Channel {
    /// In s. They never fall.
    pub(super) times: Vec<f64>,
    pub(super) values: Vec<f64>,
    /// The one that its header states, in lower case.
    pub(super) unit: Option<String>,
}

pub(super) type Channels = IndexMap<String, Channel>;
/// A reader's result, or what is wrong with the file.
pub(super) type Read<T> = std::result::Result<T, String>;

impl Channel {
    pub(super) fn push(&mut self, time: f64, value: f64) {
        self.times.push(time);
        self.values.push(value);
    }

    /// What is within a window of time, in s.
    pub(super) fn within(&self, [start, end]: [f64; 2]) -> Self {
        let kept =
            self.times.partition_point(|time| *time < start)..self.times.partition_point(|time| *time <= end);
        Self {
            times: self.times[kept.clone()].to_vec(),
            values: self.values[kept].to_vec(),
            unit: self.unit.clone(),
        }
    }

    /// The last value at or before a time.
    pub(super) fn held(&self, time: f64) -> f64 {
        self.values[self.times.partition_point(|then| *then <= time).saturating_sub(1)]
    }
}

impl Log {
    /// Whether a file that starts with these bytes is for [`binary`](Self::binary).
    pub fn is_binary(start: &[u8]) -> bool {
        start.starts_with(&[crazyflie::MAGIC]) || start.starts_with(&mcap::MAGIC[..5])
    }

    /// Reads a Crazyflie's SD-card log, or a ROS 2 bag in MCAP. Errors start with the `name`.
    pub fn binary(name: &str, bytes: &[u8]) -> Result<Self> {
        Self::new(
            name,
            if bytes.starts_with(&[crazyflie::MAGIC]) { crazyflie::read(bytes) } else { bag::read(bytes) },
        )
    }

    /// Reads CSV.
    pub fn table(name: &str, text: &str) -> Result<Self> {
        Self::new(name, table::read(text))
    }

    fn new(name: &str, channels: Read<Channels>) -> Result<Self> {
        let mut log = Self { name: name.to_owned(), channels: Channels::new() };
        log.channels = channels.map_err(|reason| log.fault(&reason))?;
        log.channels.retain(|_, channel| !channel.times.is_empty());
        if let Some(time) =
            log.channels.values().flat_map(|channel| &channel.times).find(|time| time.abs() > LATEST)
        {
            return Err(log.fault(&format!("it has a sample at {time:.2e} s; is the time's unit right?")));
        }
        if log.channels.is_empty() { Err(log.fault("it has no samples")) } else { Ok(log) }
    }

    /// Keeps what is within a window of time, in s.
    pub fn keep(&mut self, window: [f64; 2]) -> Result<()> {
        let span = self
            .channels
            .first()
            .map(|(_, channel)| (channel.times[0], channel.times[channel.times.len() - 1]));
        self.channels.values_mut().for_each(|channel| *channel = channel.within(window));
        self.channels.retain(|_, channel| !channel.times.is_empty());
        match span.filter(|_| self.channels.is_empty()) {
            Some((first, last)) => {
                Err(self
                    .fault(&format!("it runs from {first:.1} to {last:.1} s, which is outside the window")))
            }
            None => Ok(()),
        }
    }

    /// Whether it is of a flight, and not of joints.
    pub fn is_flight(&self) -> bool {
        let names = || self.channels.keys().map(|name| name.to_ascii_lowercase());
        let is_of_joints = names().any(|name| name.ends_with("command") || name.ends_with("position"));
        !is_of_joints
            && names().any(|name| ["acc", "gyro", "motor"].iter().any(|start| name.starts_with(start)))
    }

    pub(super) fn fault(&self, reason: &str) -> Error {
        Error::Refused(format!("{}: {reason}", self.name))
    }

    pub(super) fn find(&self, name: &str) -> Option<&Channel> {
        let alike = || self.channels.iter().find(|channel| channel.0.eq_ignore_ascii_case(name));
        self.channels.get(name).or_else(|| alike().map(|channel| channel.1))
    }

    /// Fails unless it has all of these.
    pub(super) fn require(&self, names: &[String]) -> Result<()> {
        let missing: Vec<&str> =
            names.iter().filter(|name| self.find(name).is_none()).map(String::as_str).collect();
        if missing.is_empty() {
            return Ok(());
        }
        let known: Vec<&str> = self.channels.keys().take(40).map(String::as_str).collect();
        Err(self.fault(&format!("it lacks the columns {}; it has {}", missing.join(", "), known.join(", "))))
    }

    /// A channel that it has, in SI units. Each of `units` has its factor, and `usual` is that of a channel with none.
    pub(super) fn converted(&self, name: &str, units: &[(&str, f64)], usual: f64) -> Result<Channel> {
        let mut channel = self.find(name).expect("the channel was required").clone();
        let factor =
            factor(name, channel.unit.as_deref(), units, usual).map_err(|reason| self.fault(&reason))?;
        channel.values.iter_mut().for_each(|value| *value *= factor);
        if let Some(at) = channel.values.iter().position(|value| !value.is_finite()) {
            return Err(self.fault(&format!("{name} is not finite at {:.3} s", channel.times[at])));
        }
        Ok(channel)
    }
}

pub(super) fn factor(name: &str, stated: Option<&str>, units: &[(&str, f64)], usual: f64) -> Read<f64> {
    let Some(stated) = stated else { return Ok(usual) };
    let known = || units.iter().map(|unit| unit.0).collect::<Vec<_>>().join(", ");
    let unit = units.iter().find(|unit| unit.0 == stated);
    unit.map(|unit| unit.1)
        .ok_or_else(|| format!("the unit of {name} is `{stated}`, and should be one of {}", known()))
}

/// The usual time between samples.
pub(super) fn period(times: &[f64]) -> f64 {
    super::regression::median(
        times.windows(2).map(|pair| pair[1] - pair[0]).filter(|gap| *gap > 0.0).collect(),
    )
}
