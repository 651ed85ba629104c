"""rsl_rl's PPO learns to hover."""

import rollcage.rsl_rl
import torch
from rsl_rl.runners import OnPolicyRunner

ITERATIONS = 200


def train(logs: str | None = None) -> OnPolicyRunner:
    torch.manual_seed(0)
    env = rollcage.rsl_rl.VecEnv("quadrotor-hover", 256, seed=0, threads=1)
    network = {"class_name": "MLPModel", "hidden_dims": [64, 64], "activation": "elu", "obs_normalization": True}
    settings = {
        "num_steps_per_env": 64,
        "save_interval": ITERATIONS,
        "obs_groups": {"actor": ["actor"], "critic": ["critic"]},
        "actor": {**network, "distribution_cfg": {"class_name": "GaussianDistribution", "init_std": 0.55}},
        "critic": network,
        "algorithm": {
            "class_name": "PPO",
            "num_learning_epochs": 2,
            "num_mini_batches": 16,
            "learning_rate": 3e-3,
            "desired_kl": 0.02,
            "lam": 0.985,
            "entropy_coef": 0.0,
            "use_clipped_value_loss": False,
        },
    }
    runner = OnPolicyRunner(env, settings, logs, str(env.device))
    runner.learn(ITERATIONS)
    return runner


if __name__ == "__main__":
    train("hover-rsl_rl")
