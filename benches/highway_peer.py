"""Prints highway-env's agent steps a second: 32 controlled cars that each observe the 8 nearest others.

Like ours, a step is one of physics, and an episode is 91 steps whatever happens. The peer observes no road points.
"""

import argparse
import json
import multiprocessing
import time

import gymnasium
import highway_env
import numpy as np

CARS = 32
EPISODE = 91
CONFIG = {
    "controlled_vehicles": CARS,
    "vehicles_count": 0,
    "simulation_frequency": 10,
    "policy_frequency": 10,
    "action": {"type": "MultiAgentAction", "action_config": {"type": "ContinuousAction"}},
    "observation": {"type": "MultiAgentObservation", "observation_config": {"type": "Kinematics", "vehicles_count": 9}},
}


def measure(seed: int, seconds: float = 4.0) -> float:
    gymnasium.register_envs(highway_env)
    env = gymnasium.make("highway-v0", config=CONFIG, disable_env_checker=True).unwrapped
    draws = np.random.default_rng(seed).uniform(-1, 1, (EPISODE, CARS, 2))
    env.reset(seed=seed)
    env.step(tuple(draws[0]))
    started, steps = time.perf_counter(), 1
    while time.perf_counter() - started < seconds:
        if steps % EPISODE == 0:
            env.reset()
        env.step(tuple(draws[steps % EPISODE]))
        steps += 1
    return CARS * (steps - 1) / (time.perf_counter() - started)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--threads", type=int, required=True, help="processes")
    processes = parser.parse_args().threads
    with multiprocessing.Pool(processes) as pool:
        print(json.dumps({"steps_per_s": sum(pool.map(measure, range(processes)))}))
