//! The fields of ROS 2's messages, as a bag must carry them.

/// Each type's fields, with a comma between them.
const FIELDS: [(&str, &str); 24] = [
    ("builtin_interfaces/Time", "int32 sec, uint32 nanosec"),
    ("std_msgs/Header", "builtin_interfaces/Time stamp, string frame_id"),
    ("std_msgs/String", "string data"),
    ("std_msgs/UInt32", "uint32 data"),
    ("std_msgs/Float64", "float64 data"),
    ("std_msgs/MultiArrayDimension", "string label, uint32 size, uint32 stride"),
    ("std_msgs/MultiArrayLayout", "std_msgs/MultiArrayDimension[] dim, uint32 data_offset"),
    ("std_msgs/Float64MultiArray", "std_msgs/MultiArrayLayout layout, float64[] data"),
    ("geometry_msgs/Point", "float64 x, float64 y, float64 z"),
    ("geometry_msgs/Vector3", "float64 x, float64 y, float64 z"),
    ("geometry_msgs/Quaternion", "float64 x, float64 y, float64 z, float64 w"),
    ("geometry_msgs/Pose", "geometry_msgs/Point position, geometry_msgs/Quaternion orientation"),
    ("geometry_msgs/PoseStamped", "std_msgs/Header header, geometry_msgs/Pose pose"),
    ("geometry_msgs/PoseWithCovariance", "geometry_msgs/Pose pose, float64[36] covariance"),
    ("geometry_msgs/Twist", "geometry_msgs/Vector3 linear, geometry_msgs/Vector3 angular"),
    ("geometry_msgs/TwistWithCovariance", "geometry_msgs/Twist twist, float64[36] covariance"),
    ("geometry_msgs/Transform", "geometry_msgs/Vector3 translation, geometry_msgs/Quaternion rotation"),
    (
        "geometry_msgs/TransformStamped",
        "std_msgs/Header header, string child_frame_id, geometry_msgs/Transform transform",
    ),
    ("tf2_msgs/TFMessage", "geometry_msgs/TransformStamped[] transforms"),
    (
        "nav_msgs/Odometry",
        "std_msgs/Header header, string child_frame_id, geometry_msgs/PoseWithCovariance pose, \
         geometry_msgs/TwistWithCovariance twist",
    ),
    (
        "sensor_msgs/Imu",
        "std_msgs/Header header, geometry_msgs/Quaternion orientation, float64[9] orientation_covariance, \
         geometry_msgs/Vector3 angular_velocity, float64[9] angular_velocity_covariance, \
         geometry_msgs/Vector3 linear_acceleration, float64[9] linear_acceleration_covariance",
    ),
    (
        "sensor_msgs/JointState",
        "std_msgs/Header header, string[] name, float64[] position, float64[] velocity, float64[] effort",
    ),
    (
        "sensor_msgs/LaserScan",
        "std_msgs/Header header, float32 angle_min, float32 angle_max, float32 angle_increment, \
         float32 time_increment, float32 scan_time, float32 range_min, float32 range_max, float32[] ranges, \
         float32[] intensities",
    ),
    (
        "sensor_msgs/Image",
        "std_msgs/Header header, uint32 height, uint32 width, string encoding, uint8 is_bigendian, uint32 step, \
         uint8[] data",
    ),
];

/// A type's definition, followed by those of all the types in it.
pub(super) fn definition(kind: &str) -> String {
    let (mut kinds, mut parts) = (vec![kind], Vec::new());
    while let Some(kind) = kinds.get(parts.len()).copied() {
        let fields = FIELDS.iter().find(|known| known.0 == kind).expect("a bag has only these types").1;
        for inner in fields.split([' ', '[']).filter(|word| word.contains('/')) {
            if !kinds.contains(&inner) {
                kinds.push(inner);
            }
        }
        let heading =
            if parts.is_empty() { String::new() } else { format!("{}\nMSG: {kind}\n", "=".repeat(80)) };
        parts.push(format!("{heading}{}\n", fields.replace(", ", "\n")));
    }
    parts.concat()
}
