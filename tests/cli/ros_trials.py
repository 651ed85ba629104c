"""Trials of the exported package `robot_policy`: `TRIAL [NODE'S COMMAND LINE]`."""

import subprocess
import sys
import xml.etree.ElementTree as ElementTree
from types import SimpleNamespace

import numpy as np
import rclpy
from geometry_msgs.msg import PoseStamped, Quaternion, Vector3
from nav_msgs.msg import Odometry
from rclpy.qos import DurabilityPolicy, QoSProfile
from robot_policy.frames import Frames
from robot_policy.pilot import Pilot, Settings
from robot_policy.policy import Fault, Policy
from robot_policy.writers import Writer
from rosgraph_msgs.msg import Clock
from sensor_msgs.msg import Image, Imu, JointState, LaserScan
from std_msgs.msg import Float64MultiArray, String
from std_srvs.srv import Trigger
from trajectory_msgs.msg import JointTrajectory

HALF = 0.5**0.5
LATCHED = QoSProfile(depth=1, durability=DurabilityPolicy.TRANSIENT_LOCAL)
policy = Policy()
names = [joint["name"] for joint in policy.manifest["contract"].get("joints", [])]


def new_pilot(frames="enu", safe_mode="stop", ramp_time=0.0):
    pilot = Pilot(policy, Settings(Frames(frames), safe_mode, 0.08, ramp_time))
    return pilot, {reader.topic: reader for reader in pilot.readers}


def read(reader, message):
    reader.read(message)
    return reader.inputs()


def refuses(reader, message, words):
    try:
        reader.read(message)
    except Fault as fault:
        assert words in str(fault), fault
    else:
        sys.exit(f"it took a message though {words}")


def near(found, expected):
    assert np.allclose(found, expected, atol=1e-5), (found, expected)


def joints(position=(0.1, 0.2), velocity=(0.3, 0.4), name=names):
    return JointState(name=list(name), position=list(position), velocity=list(velocity))


def pilot():
    def run(messages, **settings):
        pilot, readers = new_pilot(**settings)
        sent = []
        for step, message in enumerate(messages):
            pilot.receive(readers["imu"], Imu(), 0.02 * step)
            if message:
                pilot.receive(readers["joint_states"], message, 0.02 * step)
            sent.append(pilot.tick(0.02 * step))
        return pilot, sent

    # E1: by name, with an extra joint; and no command without a joint or its velocity.
    _, straight = run([joints()] * 3)
    near(run([joints((0.2, 9.0, 0.1), (0.4, 9.0, 0.3), (names[1], "extra", names[0]))] * 3)[1], straight)
    for bad, reason in [
        (joints([0.1], [0.3], names[:1]), f"joint_states for {names[1]}"),
        (joints(velocity=[]), "velocity has 0 values"),
        (joints(velocity=[0.3, np.nan]), "velocity is not finite"),
    ]:
        waiting, sent = run([bad] * 2)
        assert sent == [None, None] and waiting.status.startswith("waiting") and reason in waiting.status
        stopped, sent = run([joints()] + [bad] * 6 + [joints((0.7, 0.7))])
        assert stopped.is_safe and reason in stopped.status, stopped.status
        near(sent[-1], [0.1, 0.2])

    # E2 and E3.
    imu = new_pilot()[1]["imu"]
    for sign in (1.0, -1.0):
        near(read(imu, Imu(orientation=Quaternion(x=0.7071 * sign, w=0.7071 * sign)))["imu.down"], [0, -1, 0])
    near(read(imu, Imu(angular_velocity=Vector3(y=-2.0)))["imu.gyro"], [0, -2, 0])
    refuses(imu, Imu(orientation=Quaternion(w=0.0)), "length 0")
    refuses(imu, Imu(orientation_covariance=[-1.0] + [0.0] * 8), "has no orientation")

    # E9: the ramp, silence, a frozen driver and a clock that goes back.
    ramping, sent = run([joints()] * 7, ramp_time=0.1)
    rest = [command["rest"] for command in policy.manifest["commands"]]
    near(sent[0], [0.1, 0.2])
    near(sent[4], [0.1, 0.2] + (np.array(rest) - [0.1, 0.2]) * 0.896)
    near(sent[5:], straight[:2])
    assert run([joints()] + [None] * 5, safe_mode="silent")[1][-1] is None
    frozen = joints()
    frozen.header.stamp.sec = 5
    assert "nothing new" in run([frozen] * 6)[0].status
    ramping.tick(0.05)
    assert ramping.status == "safe: the clock jumped backwards"

    launch = ElementTree.parse("install/robot_policy/share/robot_policy/launch/policy.launch.xml").find("node")
    assert sys.argv[2].endswith(f"lib/{launch.get('pkg')}/{launch.get('exec')}")


def timing():
    """E7 and E9, through the node: sensors at 500 Hz of simulated time, which then stop for 100 ms."""
    subprocess.Popen([*sys.argv[2:], "-p", "use_sim_time:=true", "-p", "ramp_time:=0"])
    rclpy.init()
    node, sent, said = rclpy.create_node("trial"), [], []
    outlets = [
        node.create_publisher(*topic, 10) for topic in [(JointState, "joint_states"), (Imu, "imu"), (Clock, "/clock")]
    ]
    node.create_subscription(JointTrajectory, "joint_trajectory", sent.append, 100)
    node.create_subscription(String, "policy/status", lambda status: said.append(status.data), LATCHED)
    ticks = iter(range(1, 10**6))

    def advance(are_sensors_on=True):
        clock = Clock()
        clock.clock.sec, clock.clock.nanosec = divmod(next(ticks) * 2_000_000, 10**9)
        for outlet, message in list(zip(outlets, [joints(), Imu(), clock], strict=True))[0 if are_sensors_on else 2 :]:
            outlet.publish(message)
        rclpy.spin_once(node, timeout_sec=0.002)

    def period(are_sensors_on=True):
        """20 ms, and the wait for its command."""
        count = len(sent)
        for _ in range(10):
            advance(are_sensors_on)
        while len(sent) == count:
            rclpy.spin_once(node, timeout_sec=0.1)

    def settle():
        for _ in range(20):
            rclpy.spin_once(node, timeout_sec=0.05)
        return len(sent)

    while not sent:
        advance()
    settle()
    # A slow start may have left the sensors stale.
    client = node.create_client(Trigger, "policy/reset")
    client.wait_for_service()
    advance()
    rclpy.spin_until_future_complete(node, client.call_async(Trigger.Request()))
    start = settle()
    for _ in range(25):
        period()
    assert settle() - start == 25 and said[-1] == "running", (len(sent) - start, said)
    assert sent[-1].joint_names == names and sent[-1].points[0].time_from_start.nanosec == 20_000_000

    for are_sensors_on in [False] * 5 + [True] * 3:
        period(are_sensors_on)
    settle()
    assert said[-1].startswith("safe: nothing new has come on joint_states"), said
    near(sent[-1].points[0].positions, [0.1, 0.2])


def shuffle():
    rclpy.init()
    node = rclpy.create_node("shuffle")
    outlet = node.create_publisher(JointState, "shuffled", LATCHED)

    def relay(state):
        fields = {field: [7.0, *getattr(state, field)[::-1]] for field in ("position", "velocity", "effort")}
        outlet.publish(JointState(header=state.header, name=["extra", *state.name[::-1]], **fields))

    node.create_subscription(JointState, "joint_states", relay, LATCHED)
    rclpy.spin(node)


def wrong():
    rclpy.init()
    node = rclpy.create_node("wrong")
    outlet = node.create_publisher(Float64MultiArray, "commands", 1)
    node.create_timer(0.05, lambda: outlet.publish(Float64MultiArray(data=[0.0])))
    rclpy.spin(node)


def frames():
    """One drone, 1 m east, 2 m north and 3 m up, heading north and flying forwards, left and up."""
    enu, ned = Odometry(), Odometry()
    for message, position, turn, sign in [(enu, (1.0, 2.0, 3.0), HALF, 1), (ned, (2.0, 1.0, -3.0), 0.0, -1)]:
        pose = message.pose.pose
        pose.position.x, pose.position.y, pose.position.z = position
        pose.orientation = Quaternion(z=turn, w=(1 - turn**2) ** 0.5)
        message.twist.twist.linear = Vector3(x=4.0, y=5.0 * sign, z=6.0 * sign)
    for name, message, sign in [("enu", enu, 1), ("ned", ned, -1)]:
        pilot, readers = new_pilot(name)
        sensed = read(readers["odom"], message)
        near(sensed["sensor.position"], [1, 2, 3])
        near(sensed["sensor.rotation"], [0, -1, 0, 1, 0, 0, 0, 0, 1])
        near(sensed["sensor.velocity"], [-5, 4, 6])
        near(
            read(readers["imu"], Imu(angular_velocity=Vector3(x=1.0, y=2.0 * sign, z=3.0 * sign)))["sensor.gyro"],
            [1, 2, 3],
        )

    goal = PoseStamped()
    goal.header.frame_id, ned.header.frame_id = "map", "odom"
    for topic, message in [("goal_pose", goal), ("odom", ned), ("imu", Imu())]:
        pilot.receive(readers[topic], message, 0.0)
    assert pilot.tick(0.0) is None and "different frames" in pilot.status
    assert policy.manifest["ros"]["safe_mode"] == "silent"


def scans():
    """A scanner of 360 rays from 0 to 2π, with a post to the left and the ways in which drivers report nothing."""
    reader, ranges = new_pilot()[1]["scan"], [np.inf, np.nan, 0.0] * 120
    ranges[91:93] = [1.5, 1.2]
    scan = LaserScan(angle_increment=np.pi / 180, range_min=0.1, range_max=12.0, ranges=ranges)
    near(read(reader, scan)["lidars.top"], [3.0] * 30 + [1.2] + [3.0] * 9)
    scan.ranges = ranges[:180]
    refuses(reader, scan, "does not cover")
    scan.ranges = [np.nan] * 360
    refuses(reader, scan, "no ray that is a number")


def drive():
    """The message is a stand-in with the fields of AckermannDrive."""
    wiring = policy.manifest["ros"]["writers"][0]
    message = Writer(wiring, policy.manifest, Frames("enu")).fill(SimpleNamespace(), np.array([0.25, -2.0]), 3.0)
    assert (wiring["message"], vars(message)) == (
        "AckermannDrive",
        {"steering_angle": 0.25, "acceleration": 2, "speed": 2.9},
    )
    assert (
        policy.manifest["commands"][1]["stop"] < 0
        and "ackermann_msgs" in ElementTree.parse("src/robot/package.xml").getroot().itertext()
    )


def images():
    readers = new_pilot()[1]
    # Three times the size, blue first, with padded rows.
    small = np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8)
    rows = np.pad(small[..., ::-1].repeat(3, 0).repeat(3, 1).reshape(192, -1), [(0, 0), (0, 4)])
    image = Image(height=192, width=192, encoding="bgr8", step=580, data=rows.tobytes())
    assert (read(readers["scene/color/image_raw"], image)["images.scene.color"] == small).all()
    for field, value, words in [
        ("step", 579, "size that it states"),
        ("encoding", "yuv422", "rgb8"),
        ("height", 144, "proportions"),
    ]:
        setattr(image, field, value)
        refuses(readers["scene/color/image_raw"], image, words)

    reader, millimetres = readers["wrist/depth/image_raw"], np.full((32, 32), 500, ">u2")
    millimetres[0, 0] = 0
    image = Image(height=32, width=32, encoding="16UC1", is_bigendian=1, step=64, data=millimetres.tobytes())
    depths, step = read(reader, image)["images.wrist.depth"], reader.wiring["image"]["encoding"]["step_m"]
    assert (depths[0, 0] == 255).all() and int.from_bytes(depths[5, 5].tobytes(), "big") == round(0.5 / step)
    refuses(readers["instruction"], String(data="word " * 40), "from 1 to")


globals()[sys.argv[1]]()
