"""Prints the frames a second of MuJoCo's renderer on OSMesa, for the model and the camera of a scenario.

Each process has one core. It draws colour and depth in one pass, with no shadows, reflections or anti-aliasing.
Its poses are made beforehand, so it is charged no physics, which favours it.
"""

import argparse
import json
import multiprocessing
import os
import time
from pathlib import Path
from typing import Any

os.environ.update(MUJOCO_GL="osmesa", LP_NUM_THREADS="0")

import mujoco  # noqa: E402
import numpy as np  # noqa: E402


def load(path: Path, camera: dict[str, Any]) -> mujoco.MjModel:
    spec = mujoco.MjSpec.from_file(str(path))
    back = np.subtract(camera["position"], camera["look_at"])
    right = np.cross([0, 0, 1], back)
    axes = [*right, *np.cross(back, right)]
    spec.worldbody.add_camera(name="bench", pos=camera["position"], xyaxes=axes, fovy=np.degrees(camera["fovy"]))
    spec.visual.quality.offsamples, spec.visual.quality.shadowsize = 0, 0
    spec.visual.global_.offwidth, spec.visual.global_.offheight = camera["resolution"]
    return spec.compile()


def measure(path: Path, camera: dict[str, Any], seconds: float, start: Any) -> float:
    model, (width, height) = load(path, camera), camera["resolution"]
    data, window = mujoco.MjData(model), mujoco.GLContext(width, height)
    window.make_current()
    context, scene = mujoco.MjrContext(model, mujoco.mjtFontScale.mjFONTSCALE_50), mujoco.MjvScene(model, 200)
    mujoco.mjr_setBuffer(mujoco.mjtFramebuffer.mjFB_OFFSCREEN, context)
    for flag in (mujoco.mjtRndFlag.mjRND_SHADOW, mujoco.mjtRndFlag.mjRND_REFLECTION, mujoco.mjtRndFlag.mjRND_HAZE):
        scene.flags[flag] = 0
    view, option, port = mujoco.MjvCamera(), mujoco.MjvOption(), mujoco.MjrRect(0, 0, width, height)
    view.type, view.fixedcamid = mujoco.mjtCamera.mjCAMERA_FIXED, model.camera("bench").id
    color, depth = np.zeros((height, width, 3), np.uint8), np.zeros((height, width), np.float32)
    home = model.key_qpos[0] if model.nkey else model.qpos0
    poses = home + np.random.default_rng(0).uniform(-0.5, 0.5, (100, model.nq))

    def draw(frame: int) -> None:
        data.qpos = poses[frame % len(poses)]
        mujoco.mj_kinematics(model, data)
        mujoco.mj_camlight(model, data)
        mujoco.mjv_updateScene(model, data, option, None, view, mujoco.mjtCatBit.mjCAT_ALL, scene)
        mujoco.mjr_render(port, scene, context)
        mujoco.mjr_readPixels(color, depth, port, context)

    for frame in range(5):
        draw(frame)
    start.wait(60)
    started, frames = time.perf_counter(), 0
    while time.perf_counter() - started < seconds:
        draw(frames)
        frames += 1
    if color.std() < 5 or depth.std() == 0:
        raise RuntimeError("MuJoCo drew a blank picture")
    return frames / (time.perf_counter() - started)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("camera", type=json.loads)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--seconds", type=float, default=1.5)
    arguments = parser.parse_args()
    with multiprocessing.Manager() as manager, multiprocessing.Pool(arguments.threads) as pool:
        job = (arguments.model, arguments.camera, arguments.seconds, manager.Barrier(arguments.threads))
        print(json.dumps({"steps_per_s": sum(pool.starmap(measure, [job] * arguments.threads))}))
