"""What the tests ask of MuJoCo: `assets`, `sizes MODEL`, or `simulate MODEL KEYFRAME STEPS NOISE`."""

import json
import sys
from pathlib import Path

import gymnasium
import mujoco
import numpy as np

command, *arguments = sys.argv[1:]
if command == "assets":
    print(Path(gymnasium.__file__).parent / "envs/mujoco/assets")
    sys.exit()

model = mujoco.MjModel.from_xml_path(arguments[0])
if command == "sizes":
    print(json.dumps({"nq": model.nq, "nv": model.nv, "nu": model.nu, "mass": model.body_mass.sum()}))
    sys.exit()

# Writes controls.csv, and mujoco.csv in the layout of `rollcage simulate`.
model.opt.solver, model.opt.iterations, model.opt.ls_iterations = mujoco.mjtSolver.mjSOL_NEWTON, 100, 50
data = mujoco.MjData(model)
mujoco.mj_resetDataKeyframe(model, data, model.key(arguments[1]).id)
steps, noise = int(arguments[2]), float(arguments[3])
draws = np.random.default_rng(0).uniform(-noise, noise, (steps // 10, model.nu))
controls = data.ctrl + np.repeat(draws, 10, axis=0)
rows = []
for control in controls:
    data.ctrl = control
    mujoco.mj_step(model, data)
    rows.append(np.concatenate([[data.time], data.qpos, data.qvel, data.sensordata]))
sizes = {"qpos": model.nq, "qvel": model.nv, "sensor": model.nsensordata}
header = ["time"] + [f"{name}_{at}" for name, size in sizes.items() for at in range(size)]
np.savetxt("controls.csv", controls, delimiter=",")
np.savetxt("mujoco.csv", rows, delimiter=",", header=",".join(header), comments="")
