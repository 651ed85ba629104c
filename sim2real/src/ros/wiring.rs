//! Which topic carries each input and command. An exported node and the bridge both follow it.

use rollcage_contract::Image;
use rollcage_envs::{Input, Onboard, OrderKind, TaskModel};
use serde::Serialize;

use crate::export::text::identifier;

/// The topic that carries all the commands as one array, in place of their own topics.
pub(crate) const COMMANDS: &str = "commands";
/// The joint that stands for a car's front wheels.
pub(crate) const STEERING: &str = "steering";

#[derive(Serialize)]
pub(crate) struct Wiring {
    pub(crate) readers: Vec<Reader>,
    pub(crate) writers: Vec<Writer>,
    /// What a node does in safe mode, unless it is told otherwise.
    pub(crate) safe_mode: &'static str,
}

/// A topic that a node reads.
#[derive(Serialize)]
pub(crate) struct Reader {
    pub(crate) topic: String,
    #[serde(flatten)]
    pub(crate) message: Sensed,
    pub(crate) feeds: Vec<Feed>,
    /// The time between its messages in training, in s. Without one, a message holds until the next.
    pub(crate) period_s: Option<f64>,
}

#[derive(Clone, PartialEq, Serialize)]
#[serde(tag = "message")]
pub(crate) enum Sensed {
    JointState,
    Imu,
    Odometry,
    PoseStamped,
    Twist,
    /// Each value is the nearest return within half of `width` of its angle. All are in rad and m.
    LaserScan {
        angles: Vec<f64>,
        width: f64,
        near: f64,
        far: f64,
    },
    Image {
        image: Box<Image>,
        #[serde(skip)]
        number: usize,
    },
    String,
    Float64MultiArray {
        size: usize,
    },
}

/// An input, and what of a message gives it.
#[derive(Serialize)]
pub(crate) struct Feed {
    pub(crate) input: String,
    field: &'static str,
    joints: Vec<String>,
}

/// A topic that a node writes, and the numbers of its commands.
#[derive(Serialize)]
pub(crate) struct Writer {
    pub(crate) topic: &'static str,
    pub(crate) message: Commanded,
    pub(crate) kind: OrderKind,
    pub(crate) commands: Vec<usize>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub(crate) enum Commanded {
    Twist,
    AckermannDrive,
    JointTrajectory,
    Float64MultiArray,
}

impl Sensed {
    pub(crate) fn type_name(&self) -> [&'static str; 2] {
        match self {
            Self::JointState => ["sensor_msgs", "JointState"],
            Self::Imu => ["sensor_msgs", "Imu"],
            Self::Odometry => ["nav_msgs", "Odometry"],
            Self::PoseStamped => ["geometry_msgs", "PoseStamped"],
            Self::Twist => ["geometry_msgs", "Twist"],
            Self::LaserScan { .. } => ["sensor_msgs", "LaserScan"],
            Self::Image { .. } => ["sensor_msgs", "Image"],
            Self::String => ["std_msgs", "String"],
            Self::Float64MultiArray { .. } => ["std_msgs", "Float64MultiArray"],
        }
    }
}

impl Commanded {
    pub(crate) fn type_name(self) -> [&'static str; 2] {
        match self {
            Self::Twist => ["geometry_msgs", "Twist"],
            Self::AckermannDrive => ["ackermann_msgs", "AckermannDrive"],
            Self::JointTrajectory => ["trajectory_msgs", "JointTrajectory"],
            Self::Float64MultiArray => ["std_msgs", "Float64MultiArray"],
        }
    }
}

/// The standard topic of a quantity, its message, and what of that it is.
fn standard(name: &str) -> Option<(&'static str, Sensed, &'static str)> {
    let joints = |field| Some(("joint_states", Sensed::JointState, field));
    let imu = |field| Some(("imu", Sensed::Imu, field));
    let odometry = |field| Some(("odom", Sensed::Odometry, field));
    match name {
        "joints.position" | "car.steering" => joints("position"),
        "joints.velocity" => joints("velocity"),
        "joints.torque" => joints("effort"),
        "imu.gyro" | "sensor.gyro" => imu("angular_velocity"),
        "imu.accelerometer" | "sensor.accelerometer" => imu("acceleration"),
        "imu.down" => imu("down"),
        "imu.orientation" => imu("orientation"),
        "base.position" | "sensor.position" => odometry("position"),
        "base.rotation" | "sensor.rotation" => odometry("rotation"),
        "base.velocity" | "sensor.velocity" => odometry("velocity"),
        "base.orientation" => odometry("orientation"),
        "base.body_velocity" => odometry("body_velocity"),
        "base.angular_velocity" => odometry("angular_velocity"),
        "base.world_angular_velocity" => odometry("world_angular_velocity"),
        "base.down" => odometry("down"),
        "car.speed" => odometry("speed"),
        "car.slip" => odometry("slip"),
        "car.heading" => odometry("heading"),
        "car.yaw_rate" => odometry("yaw_rate"),
        _ => None,
    }
}

impl Wiring {
    /// For the `onboard` inputs, the images of these numbers, and perhaps the instruction.
    pub(crate) fn new(model: &TaskModel, onboard: &Onboard, images: &[usize], has_words: bool) -> Self {
        let safe_mode = if model.quadrotor().is_some() { "silent" } else { "stop" };
        let (mut wiring, step) = (
            Self { readers: Vec::new(), writers: writers(onboard), safe_mode },
            model.contract().rate_hz.recip(),
        );
        onboard.inputs.iter().for_each(|input| wiring.add_input(model, input, step));

        // A ramp starts from the measured pose, and a car is sent the speed that it should reach.
        let positions = onboard.orders.iter().filter(|order| order.kind == OrderKind::Position);
        let joints: Vec<String> = positions.map(|order| order.name.clone()).collect();
        if !joints.is_empty() {
            wiring.share(
                "joint_states",
                Sensed::JointState,
                Feed { input: "pose".to_owned(), field: "position", joints },
                step,
            );
        }
        if model.is_driving() {
            wiring.share("odom", Sensed::Odometry, Feed::new("speed", "speed"), step);
        }
        for &number in images {
            let image = model.contract().images[number].clone();
            let topic = image.name.split('.').map(identifier).collect::<Vec<_>>().join("/") + "/image_raw";
            let (feed, period) =
                (Feed::new(&format!("images.{}", image.name), ""), image.rate_hz.map_or(step, f64::recip));
            wiring.add(&topic, Sensed::Image { image: Box::new(image), number }, feed, Some(period));
        }
        if has_words {
            wiring.add("instruction", Sensed::String, Feed::new("words", ""), None);
        }
        wiring
    }

    /// For all that the task senses, whatever a policy reads of it.
    pub(super) fn whole(model: &TaskModel, onboard: &Onboard) -> Self {
        let contract = model.contract();
        Self::new(model, onboard, &Vec::from_iter(0..contract.images.len()), !contract.texts.is_empty())
    }

    /// Adds a topic that no input needs, unless it has one of that message.
    pub(crate) fn ensure(&mut self, topic: &str, message: Sensed) {
        if self.readers.iter().all(|reader| reader.message != message) {
            self.add(topic, message, Feed::new("", ""), None);
        }
    }

    fn add_input(&mut self, model: &TaskModel, input: &Input, step: f64) {
        let (name, lidars) = (input.name.as_str(), model.lidars());
        let (owner, part) = name.split_once('.').unwrap_or((name, name));
        let feed = Feed::new(name, "");
        // An articulated robot's `sensor.…` are those of its file, whatever they are called.
        let standard =
            standard(name).filter(|_| !input.is_goal && (owner != "sensor" || model.quadrotor().is_some()));
        if let Some((topic, message, field)) = standard {
            let joints = if owner == "car" { vec![STEERING.to_owned()] } else { input.joints.clone() };
            self.share(topic, message, Feed { field, joints, ..feed }, step);
        } else if owner == "twist" {
            // A robot that is sent twists itself has that topic already.
            let topic = if self.writers.iter().any(|writer| writer.topic == "cmd_vel") {
                "goal_vel"
            } else {
                "cmd_vel"
            };
            let feed = Feed::new(name, if part == "linear" { "linear" } else { "angular" });
            match self.readers.iter_mut().find(|reader| reader.topic == topic) {
                Some(reader) => reader.feeds.push(feed),
                None => self.add(topic, Sensed::Twist, feed, None),
            }
        } else if input.is_goal {
            let topic =
                if owner == "goal" { "goal_pose".to_owned() } else { identifier(owner) + "/goal_pose" };
            self.add(&topic, Sensed::PoseStamped, feed, None);
        } else if let Some(lidar) =
            lidars.iter().find(|lidar| lidar.quantity == name && lidar.azimuths.len() > 1)
        {
            let pool = lidar.azimuths.len() / lidar.beams.len();
            let angles =
                lidar.azimuths.chunks(pool).map(|rays| rays.iter().sum::<f64>() / pool as f64).collect();
            let width = (lidar.azimuths[1] - lidar.azimuths[0]) * pool as f64;
            let topic = if lidars.len() == 1 { "scan".to_owned() } else { identifier(part) + "/scan" };
            self.add(
                &topic,
                Sensed::LaserScan { angles, width, near: lidar.near, far: lidar.far },
                feed,
                Some(lidar.period as f64 * step),
            );
        } else {
            let message = Sensed::Float64MultiArray { size: input.entries.len() };
            self.add(&format!("inputs/{}", identifier(name)), message, feed, Some(step));
        }
    }

    /// Adds a feed to a topic that may have others.
    fn share(&mut self, topic: &str, message: Sensed, feed: Feed, period: f64) {
        match self.readers.iter_mut().find(|reader| reader.topic == topic) {
            Some(reader) => reader.feeds.push(feed),
            None => self.add(topic, message, feed, Some(period)),
        }
    }

    /// Adds a topic, with a number if another has its name.
    fn add(&mut self, topic: &str, message: Sensed, feed: Feed, period_s: Option<f64>) {
        let mut names =
            std::iter::once(topic.to_owned()).chain((2..).map(|number| format!("{topic}_{number}")));
        let topic =
            names.find(|name| self.readers.iter().all(|reader| reader.topic != *name)).unwrap_or_default();
        self.readers.push(Reader { topic, message, feeds: vec![feed], period_s });
    }
}

impl Feed {
    fn new(input: &str, field: &'static str) -> Self {
        Self { input: input.to_owned(), field, joints: Vec::new() }
    }
}

fn writers(onboard: &Onboard) -> Vec<Writer> {
    let all = [
        (OrderKind::Rotor, "rotor_speeds", Commanded::Float64MultiArray),
        (OrderKind::Rates, "thrust_and_rates", Commanded::Float64MultiArray),
        (OrderKind::Car, "drive", Commanded::AckermannDrive),
        (OrderKind::Twist, "cmd_vel", Commanded::Twist),
        (OrderKind::Position, "joint_trajectory", Commanded::JointTrajectory),
        (OrderKind::Velocity, "joint_velocities", Commanded::JointTrajectory),
        (OrderKind::Effort, "joint_efforts", Commanded::JointTrajectory),
        (OrderKind::Control, "actuator_controls", Commanded::Float64MultiArray),
    ];
    let writer = |(kind, topic, message)| {
        let commands = (0..onboard.orders.len()).filter(|at| onboard.orders[*at].kind == kind).collect();
        Writer { topic, message, kind, commands }
    };
    all.into_iter().map(writer).filter(|writer| !writer.commands.is_empty()).collect()
}
