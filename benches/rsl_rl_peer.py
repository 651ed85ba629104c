"""Prints rsl_rl's PPO training steps a second, on an environment that costs nothing."""

import argparse
import json
import time

import torch
from rsl_rl.env import VecEnv
from rsl_rl.runners import OnPolicyRunner
from tensordict import TensorDict

HORIZON, EPOCHS, MINIBATCHES, ITERATIONS = 32, 2, 16, 10


class FreeEnv(VecEnv):
    """Gives back the same tensors at every step."""

    def __init__(self, actor: int, critic: int, actions: int, worlds: int, device: str) -> None:
        self.num_envs, self.num_actions, self.max_episode_length, self.device = worlds, actions, 500, device
        self.cfg: dict[str, object] = {}
        with torch.device(device):
            self.episode_length_buf = torch.zeros(worlds, dtype=torch.long)
            groups = {"actor": torch.randn(worlds, actor), "critic": torch.randn(worlds, critic)}
            self.rewards, self.dones = torch.rand(worlds), torch.zeros(worlds, dtype=torch.long)
        self.observations = TensorDict(groups, batch_size=[worlds])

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
    runner = OnPolicyRunner(env, settings, device=env.device)
    runner.learn(2)
    started = time.perf_counter()
    runner.learn(iterations)
    return iterations * steps / (time.perf_counter() - started)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=3, required=True, metavar=("ACTOR", "CRITIC", "ACTIONS"))
    parser.add_argument("--worlds", type=int, default=1024)
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--threads", type=int, default=1)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    actor, critic, actions = arguments.sizes
    env = FreeEnv(actor, critic, actions, arguments.worlds, arguments.device)
    speed = measure(env, (64, "tanh", 1.0), (HORIZON, EPOCHS, arguments.worlds * HORIZON // MINIBATCHES), ITERATIONS)
    print(json.dumps({"steps_per_s": speed}))
