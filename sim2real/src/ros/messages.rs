//! ROS 2's messages. CDR has no names and no nesting, so only the order and the types of the fields matter.

use serde::{Deserialize, Serialize};

macro_rules! messages {
    ($($(#[$about:meta])* $name:ident { $($field:ident: $kind:ty),* })*) => {$(
        $(#[$about])*
        #[derive(Clone, Debug, Default, Serialize, Deserialize)]
        pub(crate) struct $name { $(pub(crate) $field: $kind),* }
    )*};
}

messages! {
    /// Also a `Duration`, and all of a `Clock`.
    Time { sec: i32, nanosec: u32 }
    Header { stamp: Time, frame_id: String }
    /// The orientation is x, y, z, w.
    Pose { position: [f64; 3], orientation: [f64; 4] }
    PoseStamped { header: Header, pose: Pose }
    TransformStamped { header: Header, child_frame_id: String, transform: Pose }
    Twist { linear: [f64; 3], angular: [f64; 3] }
    Odometry {
        header: Header,
        child_frame_id: String,
        pose: Pose,
        pose_covariance: [[f64; 6]; 6],
        twist: Twist,
        twist_covariance: [[f64; 6]; 6]
    }
    Imu {
        header: Header,
        orientation: [f64; 4],
        orientation_covariance: [f64; 9],
        angular_velocity: [f64; 3],
        angular_velocity_covariance: [f64; 9],
        linear_acceleration: [f64; 3],
        linear_acceleration_covariance: [f64; 9]
    }
    JointState { header: Header, name: Vec<String>, position: Vec<f64>, velocity: Vec<f64>, effort: Vec<f64> }
    LaserScan {
        header: Header,
        angle_min: f32,
        angle_max: f32,
        angle_increment: f32,
        time_increment: f32,
        scan_time: f32,
        range_min: f32,
        range_max: f32,
        ranges: Vec<f32>,
        intensities: Vec<f32>
    }
    Image { header: Header, height: u32, width: u32, encoding: String, is_bigendian: u8, step: u32, data: Vec<u8> }
    Dimension { label: String, size: u32, stride: u32 }
    Float64MultiArray { dim: Vec<Dimension>, data_offset: u32, data: Vec<f64> }
    AckermannDrive { steering_angle: f32, steering_angle_velocity: f32, speed: f32, acceleration: f32, jerk: f32 }
    TrajectoryPoint {
        positions: Vec<f64>,
        velocities: Vec<f64>,
        accelerations: Vec<f64>,
        effort: Vec<f64>,
        time_from_start: Time
    }
    JointTrajectory { header: Header, joint_names: Vec<String>, points: Vec<TrajectoryPoint> }
}

impl Time {
    pub(crate) fn of(seconds: f64) -> Self {
        let nanoseconds = (seconds * 1e9).round() as u64;
        Self { sec: (nanoseconds / 1_000_000_000) as i32, nanosec: (nanoseconds % 1_000_000_000) as u32 }
    }
}
