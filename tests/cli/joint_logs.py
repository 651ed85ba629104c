"""Writes logs of two servos that MuJoCo simulates: bag.mcap, motion.csv, still.csv and slow.csv."""

import mujoco
import numpy as np
from mcap_ros2.writer import Writer

STEP, SECONDS, NAMES, DELAYS = 0.0002, 16, ["front_left_knee", "front_left_hip"], [0.015, 0.02]
MODEL = f"""<mujoco><option timestep="{STEP}" integrator="implicitfast"/>
<default><joint axis="0 1 0" solreffriction="0.0004 1" solimpfriction="0.9999 0.9999 0.001"/></default><worldbody>
  <body><joint damping="0.3" frictionloss="0.4"/>
    <inertial pos="0 0 -0.05" mass="1" diaginertia="0.0275 0.0275 0.01"/></body>
  <body><joint damping="1" frictionloss="0.8"/>
    <inertial pos="0.05 0 0" mass="2" diaginertia="0.095 0.095 0.01"/></body>
</worldbody></mujoco>"""
KP, KD = np.array([20, 60]), np.array([0.5, 1.5])

RULE = "\n" + "=" * 80 + "\nMSG: "
TIMES = "".join(f"{RULE}builtin_interfaces/{name}\nint32 sec\nuint32 nanosec" for name in ("Time", "Duration"))
HEADER = f"{RULE}std_msgs/Header\nbuiltin_interfaces/Time stamp\nstring frame_id{TIMES}"
STATE = "std_msgs/Header header\nstring[] name\nfloat64[] position\nfloat64[] velocity\nfloat64[] effort" + HEADER
PATH = (
    "std_msgs/Header header\nstring[] joint_names\ntrajectory_msgs/JointTrajectoryPoint[] points"
    f"{RULE}trajectory_msgs/JointTrajectoryPoint\nfloat64[] positions\nfloat64[] velocities\nfloat64[] accelerations\n"
    f"float64[] effort\nbuiltin_interfaces/Duration time_from_start{HEADER}"
)
model, random = mujoco.MjModel.from_xml_string(MODEL), np.random.default_rng(0)


def follow(commands):
    """The time, the commands, the positions and the efforts at 250 Hz, for commands at 50 Hz."""
    data, rows = mujoco.MjData(model), []
    steps = np.arange(round(SECONDS / STEP))
    targets = np.stack(
        [commands[(steps - round(delay / STEP)).clip(0) // 100, at] for at, delay in enumerate(DELAYS)], 1
    )
    for step, target in enumerate(targets):
        data.qfrc_applied = KP * (target - data.qpos) - KD * data.qvel
        if step % 20 == 0:
            rows.append([step * STEP, *commands[step // 100], *data.qpos, *data.qfrc_applied])
        mujoco.mj_step(model, data)
    return np.array(rows) + random.normal(size=(len(rows), 7)) * [0, 0, 0, 0.002, 0.002, 0.1, 0.1]


def save(name, rows):
    np.savetxt(name, rows[:, [0, 1, 3]], delimiter=",", header="time,command,position", comments="")


count = 50 * SECONDS
brisk = follow(np.repeat(random.uniform(-0.4, 0.4, (count // 16, 2)), 16, axis=0))
save("motion.csv", brisk)
save("still.csv", brisk * [1, 0, 0, 0.001, 0, 0, 0])
save("slow.csv", follow(np.linspace([0, 0], [0.01, 0.01], count)))
with open("bag.mcap", "wb") as file, Writer(file) as writer:
    state = writer.register_msgdef("sensor_msgs/msg/JointState", STATE)
    path = writer.register_msgdef("trajectory_msgs/msg/JointTrajectory", PATH)
    for number, row in enumerate(brisk.tolist()):
        time = 1_700_000_000 * 10**9 + round(row[0] * 1e9)
        if number % 5 == 0:
            writer.write_message(
                "/joint_trajectory", path, {"joint_names": NAMES, "points": [{"positions": row[1:3]}]}, time
            )
        reported = {"name": NAMES[::-1], "position": row[4:2:-1], "effort": row[6:4:-1]}
        writer.write_message("/joint_states", state, reported, time)
