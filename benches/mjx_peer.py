"""Prints MJX's physics steps a second on a GPU, on the job that `rollcage bench MODEL` runs.

It keeps the file's limits on the solver's iterations, which Rollcage does not follow, and its sensors are off.
Both favour it.
"""

import argparse
import json
import time
from pathlib import Path
from typing import Any

import jax
import mujoco
import numpy as np
from mujoco import mjx
from mujoco_peer import HOLD, read


def measure(path: Path, noise: float, worlds: int, steps: int) -> float:
    model = read(path).compile()
    model.opt.disableflags |= mujoco.mjtDisableBit.mjDSBL_SENSOR
    home = mujoco.MjData(model)
    mujoco.mj_resetDataKeyframe(model, home, 0)
    placed, start = mjx.put_model(model), mjx.put_data(model, home)

    def hold(data: Any, controls: Any) -> tuple[Any, None]:
        return jax.lax.fori_loop(0, HOLD, lambda _, data: mjx.step(placed, data), data.replace(ctrl=controls)), None

    episodes = jax.jit(jax.vmap(lambda controls: jax.lax.scan(hold, start, controls)[0].qpos))
    draws = np.random.default_rng(0).uniform(-noise, noise, (worlds, steps // HOLD, model.nu))
    controls = jax.block_until_ready(jax.device_put((home.ctrl + draws).astype(np.float32)))
    compiled = episodes.lower(controls).compile()
    seconds = []
    for _ in range(2):
        started = time.perf_counter()
        jax.block_until_ready(compiled(controls))
        seconds.append(time.perf_counter() - started)
    return worlds * steps / min(seconds)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", type=Path)
    parser.add_argument("--noise", type=float, required=True)
    parser.add_argument("--worlds", type=int, required=True)
    parser.add_argument("--episode", type=int, required=True)
    arguments = parser.parse_args()
    jax.config.update("jax_platforms", "cuda")
    print(json.dumps({"steps_per_s": measure(arguments.model, arguments.noise, arguments.worlds, arguments.episode)}))
