//! Sensors.

/// Something that is measured at each step.
#[derive(Clone, Debug)]
pub struct Sensor {
    /// Its name.
    pub name: String,
    /// What it measures.
    pub kind: SensorKind,
    /// A bound on the size of each value.
    pub cutoff: Option<f64>,
}

/// A frame that moves with a body.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Frame {
    /// A body's own: MJCF's `xbody`.
    Body(usize),
    /// A body's centre of mass and principal axes: MJCF's `body`.
    Inertial(usize),
    /// A geom's.
    Geom(usize),
    /// A site's.
    Site(usize),
}

/// What a sensor measures. Where there is a second frame, the value is relative to it and in it.
#[derive(Clone, Debug, PartialEq)]
pub enum SensorKind {
    /// The sum of the normal forces on a site's body within the site's volume.
    Touch(usize),
    /// Specific force at a site, in its frame.
    Accelerometer(usize),
    /// The velocity of a site, in its frame.
    Velocimeter(usize),
    /// The angular velocity of a site, in its frame.
    Gyro(usize),
    /// The force on a site's body from its parent, in the site's frame.
    Force(usize),
    /// The torque on a site's body from its parent, about the site and in its frame.
    Torque(usize),
    /// The magnetic field in a site's frame.
    Magnetometer(usize),
    /// Of a hinge or slide.
    JointPosition(usize),
    /// Of a hinge or slide.
    JointVelocity(usize),
    /// The sum of the actuators' forces on a hinge or slide.
    JointActuatorForce(usize),
    /// A ball joint's quaternion.
    BallQuaternion(usize),
    /// A ball joint's rates.
    BallAngularVelocity(usize),
    /// A tendon's length.
    TendonPosition(usize),
    /// A tendon's velocity.
    TendonVelocity(usize),
    /// An actuator's length.
    ActuatorPosition(usize),
    /// An actuator's velocity.
    ActuatorVelocity(usize),
    /// An actuator's force, before its gear.
    ActuatorForce(usize),
    /// A frame's origin.
    FramePosition(Frame, Option<Frame>),
    /// A frame's orientation.
    FrameQuaternion(Frame, Option<Frame>),
    /// A frame's x, y or z axis, by its number.
    FrameAxis(usize, Frame, Option<Frame>),
    /// The velocity of a frame's origin.
    FrameVelocity(Frame, Option<Frame>),
    /// A frame's angular velocity.
    FrameAngularVelocity(Frame, Option<Frame>),
    /// The specific force at a frame's origin, in the world.
    FrameAcceleration(Frame),
    /// A frame's angular acceleration, in the world.
    FrameAngularAcceleration(Frame),
    /// The centre of mass of a body and all that it carries.
    SubtreeCenter(usize),
    /// The velocity of that centre.
    SubtreeVelocity(usize),
    /// The angular momentum about that centre.
    SubtreeAngularMomentum(usize),
    /// The net contact force on some geoms, in the world.
    ContactForce {
        /// The geoms that feel it.
        on: Vec<usize>,
        /// The geoms that it comes from, if not all others.
        from: Option<Vec<usize>>,
    },
    /// The time.
    Clock,
}

impl SensorKind {
    /// How many values it gives.
    pub fn size(&self) -> usize {
        match self {
            Self::BallQuaternion(_) | Self::FrameQuaternion(..) => 4,
            Self::Touch(_)
            | Self::JointPosition(_)
            | Self::JointVelocity(_)
            | Self::JointActuatorForce(_)
            | Self::TendonPosition(_)
            | Self::TendonVelocity(_)
            | Self::ActuatorPosition(_)
            | Self::ActuatorVelocity(_)
            | Self::ActuatorForce(_)
            | Self::Clock => 1,
            _ => 3,
        }
    }
}
