"""Runs the ONNX export of a walking policy in MuJoCo for 60 s: `EXPORT SCENE`. Prints its figures as JSON."""

import json
import sys

import mujoco
import numpy as np

sys.path.insert(0, sys.argv[1])
from policy import Policy  # noqa: E402

policy, model, random = Policy(), mujoco.MjModel.from_xml_path(sys.argv[2]), np.random.default_rng(0)
data, manifest = mujoco.MjData(model), policy.manifest
joints = [data.joint(name) for name in manifest["inputs"][0]["joints"]]
driven = [model.joint(command["name"]).id for command in manifest["commands"]]
actuators = [model.actuator_trnid[:, 0].tolist().index(joint) for joint in driven]
rate, errors, way = round(manifest["rate_hz"]), [], 0.0

data.qpos[2] = 0.32
for joint in manifest["contract"]["joints"]:
    data.joint(joint["name"]).qpos = joint["default_position"]
mujoco.mj_forward(model, data)
for step in range(60 * rate):
    if step % (5 * rate) == 0:
        command = random.uniform(-1, 1, 3)
        command[:2] /= max(1, np.linalg.norm(command[:2]))
    rotation = np.zeros(9)
    mujoco.mju_quat2Mat(rotation, data.qpos[3:7])
    if rotation[8] < 0.5 or data.qpos[2] < 0.12:
        break
    errors.append(np.linalg.norm((data.qvel[:3] @ rotation.reshape(3, 3))[:2] - command[:2]))
    way += np.linalg.norm(data.qvel[:2]) / rate
    sensed = {
        "joints.position": [joint.qpos[0] for joint in joints],
        "joints.velocity": [joint.qvel[0] for joint in joints],
        "imu.gyro": data.qvel[3:6],
        "imu.down": -rotation[6:],
        "twist.linear": command[:2],
        "twist.angular": command[2:],
    }
    data.ctrl[actuators] = policy.step(sensed)
    mujoco.mj_step(model, data, round(1 / rate / model.opt.timestep))

print(json.dumps({"seconds": len(errors) / rate, "velocity_error": np.mean(errors), "metres": way}))
