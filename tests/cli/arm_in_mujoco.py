"""Runs the ONNX export of `arm-pick` in MuJoCo, and prints its rate of success: `EXPORT SCENE EPISODES`."""

import sys

import mujoco
import numpy as np

sys.path.insert(0, sys.argv[1])
from policy import Policy  # noqa: E402

policy, model, random = Policy(), mujoco.MjModel.from_xml_path(sys.argv[2]), np.random.default_rng(0)
data, manifest = mujoco.MjData(model), policy.manifest
joints = [data.joint(name) for name in manifest["inputs"][0]["joints"]]
actuators = [model.actuator(command["name"]).id for command in manifest["commands"]]
cube, substeps = model.body("cube"), round(1 / manifest["rate_hz"] / model.opt.timestep)


def force(finger):
    """That of the cube on a finger, in the world."""
    total, wrench = np.zeros(3), np.zeros(6)
    for at, contact in enumerate(data.contact):
        bodies = model.geom_bodyid[contact.geom].tolist()
        if set(bodies) == {cube.id, model.body(finger).id}:
            mujoco.mj_contactForce(model, data, at, wrench)
            total += contact.frame.reshape(3, 3).T @ wrench[:3] * (1 if bodies[0] == cube.id else -1)
    return total


def succeeds():
    """The starts, the goals and the test are those of the scenario."""
    mujoco.mj_resetData(model, data)
    for joint in manifest["contract"]["joints"]:
        spread = 0.02 * joint["name"].startswith("joint")
        data.joint(joint["name"]).qpos = joint["default_position"] + random.uniform(-spread, spread)
    place, yaw = data.joint(cube.jntadr[0]).qpos, random.uniform(-3.14, 3.14)
    place[:2] += random.uniform(-0.1, 0.1, 2)
    place[3:] = [np.cos(yaw / 2), 0, 0, np.sin(yaw / 2)]
    goal = np.array([0.5, 0, 0.19]) + random.uniform(-1, 1, 3) * [0.1, 0.1, 0.13]
    policy.reset()
    for _ in range(round(4 * manifest["rate_hz"])):
        sensed = {
            "joints.position": [joint.qpos[0] for joint in joints],
            "joints.velocity": [joint.qvel[0] for joint in joints],
            "body.cube.position": place[:3],
            "goal.position": goal,
            **{f'contact["{name}", "cube"].force': force(name) for name in ("left_finger", "right_finger")},
        }
        data.ctrl[actuators] = policy.step(sensed)
        mujoco.mj_step(model, data, substeps)
    is_still = all(abs(data.joint(f"joint{number}").qvel[0]) <= 0.2 for number in range(1, 8))
    return np.linalg.norm(place[:3] - goal) < 0.025 and is_still


print(np.mean([succeeds() for _ in range(int(sys.argv[3]))]))
