"""Prints rsl_rl's PPO training steps a second, on an environment that costs nothing."""

import argparse
import json
import time

import torch
from rsl_rl.env import VecEnv
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict

WORLDS, HORIZON, EPOCHS, MINIBATCH, ITERATIONS = 1024, 32, 2, 2048, 10


class FreeEnv(VecEnv):
    """Gives back the same tensors at every step."""

    def __init__(self, actor: int, critic: int, actions: int) -> None:
        self.num_envs, self.num_actions, self.max_episode_length = WORLDS, actions, 500
        self.episode_length_buf = torch.zeros(WORLDS, dtype=torch.long)
        self.device = "cpu"
        self.cfg: dict[str, object] = {}
        groups = {"actor": torch.randn(WORLDS, actor), "critic": torch.randn(WORLDS, critic)}
        self.observations = TensorDict(groups, batch_size=[WORLDS])
        self.rewards, self.dones = torch.rand(WORLDS), torch.zeros(WORLDS, dtype=torch.long)

    def get_observations(self) -> TensorDict:
        return self.observations

    def step(self, actions: torch.Tensor) -> tuple[TensorDict, torch.Tensor, torch.Tensor, dict[str, object]]:
        return self.observations, self.rewards, self.dones, {}


def measure(env: VecEnv, policy: tuple[int, str, float], batch: tuple[int, int, int], iterations: int) -> float:
    """`policy` is the width, the activation and the first deviation; `batch` the horizon, epochs and minibatch."""
    (width, activation, std), (horizon, epochs, minibatch) = policy, batch
    steps: int = env.num_envs * horizon
    network = {
        "class_name": "MLPModel",
        "hidden_dims": [width] * 2,
        "activation": activation,
        "obs_normalization": True,
    }
    settings = {
        "num_steps_per_env": horizon,
        "save_interval": 1_000_000,
        "check_for_nan": False,
        "obs_groups": {"actor": ["actor"], "critic": ["critic"]},
        "actor": {**network, "distribution_cfg": {"class_name": "GaussianDistribution", "init_std": std}},
        "critic": {**network},
        "algorithm": {
            "class_name": "PPO",
            "num_learning_epochs": epochs,
            "num_mini_batches": steps // minibatch,
        },
    }
    runner = OnPolicyRunner(env, settings)
    runner.learn(2)
    started = time.perf_counter()
    runner.learn(iterations)
    return iterations * steps / (time.perf_counter() - started)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=3, required=True, metavar=("ACTOR", "CRITIC", "ACTIONS"))
    parser.add_argument("--threads", type=int, required=True)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    speed = measure(FreeEnv(*arguments.sizes), (64, "tanh", 1.0), (HORIZON, EPOCHS, MINIBATCH), ITERATIONS)
    print(json.dumps({"steps_per_s": speed}))
