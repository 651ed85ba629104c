"""Prints Crazyflow's physics steps a second, at its best: rotor commands, Euler, 100 steps a call."""

import argparse
import json
import time

import jax
import numpy as np


def measure(worlds: int, device: str, shards: int, seconds: float) -> float:
    jax.config.update("jax_num_cpu_devices", shards)
    # Crazyflow asks JAX for its devices on import, so their number is set first.
    from crazyflow.control import Control
    from crazyflow.sim import Sim
    from crazyflow.sim.integration import Integrator

    mesh = jax.sharding.Mesh(np.array(jax.devices("cpu")), ("worlds",)) if shards > 1 else None
    sim = Sim(n_worlds=worlds, control=Control.rotor_vel, integrator=Integrator.euler, device=device, mesh=mesh)
    sim.rotor_vel_control(np.random.default_rng(0).uniform(14e3, 20e3, (worlds, 1, 4)).astype(np.float32))

    def burst() -> int:
        sim.step(100)
        jax.block_until_ready(sim.data)
        return 100 * worlds

    burst()
    burst()
    started, steps = time.perf_counter(), 0
    while time.perf_counter() - started < seconds:
        steps += burst()
    return steps / (time.perf_counter() - started)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--worlds", type=int, required=True)
    parser.add_argument("--device", choices=["cpu", "gpu"], default="cpu")
    parser.add_argument("--threads", type=int, default=1, help="JAX devices to shard the worlds over")
    arguments = parser.parse_args()
    print(json.dumps({"steps_per_s": measure(arguments.worlds, arguments.device, arguments.threads, seconds=2.0)}))
