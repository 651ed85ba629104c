//! The table of sensors, under MJCF's names.

use crate::model::{Frame, SensorKind as S};
use crate::scene::Kind;

pub(crate) struct Measure {
    pub(crate) name: &'static str,
    pub(crate) reads: Reads,
}

/// What a sensor refers to, and how it is made from that.
#[derive(Clone, Copy)]
pub(crate) enum Reads {
    One(Kind, fn(usize) -> S),
    /// A frame, and perhaps another that it is relative to.
    Frames(fn(Frame, Option<Frame>) -> S),
    Contacts,
    Time,
}

const fn one(name: &'static str, kind: Kind, make: fn(usize) -> S) -> Measure {
    Measure { name, reads: Reads::One(kind, make) }
}

const fn frames(name: &'static str, make: fn(Frame, Option<Frame>) -> S) -> Measure {
    Measure { name, reads: Reads::Frames(make) }
}

pub(crate) const MEASURES: [Measure; 31] = [
    one("touch", Kind::Site, S::Touch),
    one("accelerometer", Kind::Site, S::Accelerometer),
    one("velocimeter", Kind::Site, S::Velocimeter),
    one("gyro", Kind::Site, S::Gyro),
    one("force", Kind::Site, S::Force),
    one("torque", Kind::Site, S::Torque),
    one("magnetometer", Kind::Site, S::Magnetometer),
    one("jointpos", Kind::Joint, S::JointPosition),
    one("jointvel", Kind::Joint, S::JointVelocity),
    one("jointactuatorfrc", Kind::Joint, S::JointActuatorForce),
    one("ballquat", Kind::Joint, S::BallQuaternion),
    one("ballangvel", Kind::Joint, S::BallAngularVelocity),
    one("tendonpos", Kind::Tendon, S::TendonPosition),
    one("tendonvel", Kind::Tendon, S::TendonVelocity),
    one("actuatorpos", Kind::Actuator, S::ActuatorPosition),
    one("actuatorvel", Kind::Actuator, S::ActuatorVelocity),
    one("actuatorfrc", Kind::Actuator, S::ActuatorForce),
    one("subtreecom", Kind::Body, S::SubtreeCenter),
    one("subtreelinvel", Kind::Body, S::SubtreeVelocity),
    one("subtreeangmom", Kind::Body, S::SubtreeAngularMomentum),
    frames("framepos", S::FramePosition),
    frames("framequat", S::FrameQuaternion),
    frames("framexaxis", |frame, other| S::FrameAxis(0, frame, other)),
    frames("frameyaxis", |frame, other| S::FrameAxis(1, frame, other)),
    frames("framezaxis", |frame, other| S::FrameAxis(2, frame, other)),
    frames("framelinvel", S::FrameVelocity),
    frames("frameangvel", S::FrameAngularVelocity),
    frames("framelinacc", |frame, _| S::FrameAcceleration(frame)),
    frames("frameangacc", |frame, _| S::FrameAngularAcceleration(frame)),
    Measure { name: "contact", reads: Reads::Contacts },
    Measure { name: "clock", reads: Reads::Time },
];
