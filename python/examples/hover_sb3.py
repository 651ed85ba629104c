"""Stable-Baselines3's PPO learns to hover."""

import rollcage.sb3
from stable_baselines3 import PPO
from stable_baselines3.common.vec_env import VecNormalize

STEPS = 2_500_000


def train() -> tuple[PPO, VecNormalize]:
    # The scenario's own curriculum starts with this leash, which keeps early episodes near the goal.
    worlds = rollcage.sb3.VecEnv("quadrotor-hover", 256, settings={"curriculum.leash.to": 0.7}, threads=1)
    env = VecNormalize(worlds)
    model = PPO(
        "MlpPolicy",
        env,
        n_steps=64,
        batch_size=1024,
        n_epochs=2,
        learning_rate=lambda left: 5e-3 * left,
        gae_lambda=0.985,
        policy_kwargs={"log_std_init": -0.6},
        seed=0,
        device="cpu",
    )
    return model.learn(STEPS), env


if __name__ == "__main__":
    model, env = train()
    model.save("hover-sb3")
    env.save("hover-sb3-normalizer.pkl")
