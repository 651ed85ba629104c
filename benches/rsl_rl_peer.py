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


def measure(env: FreeEnv) -> float:
    network = {"class_name": "MLPModel", "hidden_dims": [64, 64], "activation": "tanh", "obs_normalization": True}
    settings = {
        "num_steps_per_env": HORIZON,
        "save_interval": 1_000_000,
        "check_for_nan": False,
        "obs_groups": {"actor": ["actor"], "critic": ["critic"]},
        "actor": {**network, "distribution_cfg": {"class_name": "GaussianDistribution"}},
        "critic": {**network},
        "algorithm": {
            "class_name": "PPO",
            "num_learning_epochs": EPOCHS,
            "num_mini_batches": WORLDS * HORIZON // MINIBATCH,
        },
    }
    runner = OnPolicyRunner(env, settings)
    runner.learn(2)
    started = time.perf_counter()
    runner.learn(ITERATIONS)
    return ITERATIONS * WORLDS * HORIZON / (time.perf_counter() - started)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=3, required=True, metavar=("ACTOR", "CRITIC", "ACTIONS"))
    parser.add_argument("--threads", type=int, required=True)
    arguments = parser.parse_args()
    torch.set_num_threads(arguments.threads)
    print(json.dumps({"steps_per_s": measure(FreeEnv(*arguments.sizes))}))
