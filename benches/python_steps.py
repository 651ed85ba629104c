"""Prints the steps a second of a scenario through the Python package, with random actions as `rollcage bench` has."""

import argparse
import json
import time

import numpy as np
import rollcage

DRAWS = 7

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scenario")
    parser.add_argument("--worlds", type=int, required=True)
    parser.add_argument("--threads", type=int, required=True)
    arguments = parser.parse_args()
    env = rollcage.make_vec(arguments.scenario, arguments.worlds, seed=0, threads=arguments.threads)
    actions = np.random.default_rng(0).uniform(-1, 1, (DRAWS, *env.action_space.sample().shape)).astype(np.float32)
    env.reset()
    for action in actions:
        env.step(action)
    started, steps = time.perf_counter(), 0
    while time.perf_counter() - started < 2:
        for action in actions:
            env.step(action)
        steps += DRAWS * arguments.worlds
    print(json.dumps({"steps_per_s": steps / (time.perf_counter() - started)}))
