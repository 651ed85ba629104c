"""Prints the physics steps a second of `mujoco.rollout`, on the job that `rollcage bench MODEL` runs.

It solves by Newton to the file's tolerance, as Rollcage does. Its sensors are off, which favours it.
"""

import argparse
import json
import time
from pathlib import Path

import mujoco
import numpy as np
from mujoco import rollout

HOLD = 10


def read(path: Path) -> mujoco.MjSpec:
    """The model, without the visual meshes that are missing from the corpus."""
    spec = mujoco.MjSpec.from_file(str(path))
    folder = path.parent / spec.meshdir
    for mesh in [mesh for mesh in spec.meshes if mesh.file and not (folder / mesh.file).exists()]:
        for geom in [geom for geom in spec.geoms if geom.meshname == (mesh.name or Path(mesh.file).stem)]:
            spec.delete(geom)
        spec.delete(mesh)
    return spec


def load(path: Path) -> mujoco.MjModel:
    model = read(path).compile()
    model.opt.solver = mujoco.mjtSolver.mjSOL_NEWTON
    model.opt.iterations, model.opt.ls_iterations = 100, 50
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_SENSOR
    return model


def measure(path: Path, script: Path | None, noise: float, threads: int, seconds: float) -> dict[str, float]:
    started = time.perf_counter()
    model = load(path)
    data = mujoco.MjData(model)
    mujoco.mj_step(model, data)
    first_step = time.perf_counter() - started

    mujoco.mj_resetData(model, data)
    if model.nkey:
        mujoco.mj_resetDataKeyframe(model, data, 0)
    whole = mujoco.mjtState.mjSTATE_FULLPHYSICS
    start = np.empty(mujoco.mj_stateSize(model, whole))
    mujoco.mj_getState(model, data, start, whole)
    rows = np.loadtxt(script, delimiter=",") if script else np.tile(data.ctrl, (1000, 1))

    # Enough worlds in a call to keep the threads evenly busy. The controls and the results are made beforehand.
    worlds, random = threads * max(2, 16_000 // len(rows)), np.random.default_rng(0)
    datas = [mujoco.MjData(model) for _ in range(threads)]
    states = np.ones((worlds, len(rows), len(start)))
    steps, spent = 0, 0.0
    with rollout.Rollout(nthread=threads) as pool:
        while spent < seconds:
            draws = random.uniform(-noise, noise, (worlds, -(-len(rows) // HOLD), model.nu))
            controls = rows + draws.repeat(HOLD, axis=1)[:, : len(rows)]
            started = time.perf_counter()
            pool.rollout(model, datas, start, controls, state=states)
            steps, spent = steps + worlds * len(rows), spent + time.perf_counter() - started
    return {"steps_per_s": steps / spent, "first_step_seconds": first_step}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--controls", type=Path)
    parser.add_argument("--noise", type=float, required=True)
    parser.add_argument("--threads", type=int, required=True)
    parser.add_argument("--seconds", type=float, default=1.5)
    arguments = parser.parse_args()
    print(
        json.dumps(measure(arguments.model, arguments.controls, arguments.noise, arguments.threads, arguments.seconds))
    )
