"""A scenario as rsl_rl's environment."""

from os import PathLike
from typing import Any

import rsl_rl.env
import torch
from tensordict import TensorDict

from ._vector import VectorEnv

__all__ = ["VecEnv"]


class VecEnv(rsl_rl.env.VecEnv):
    """Takes the arguments of `rollcage.make_vec`, but for `groups`, `arrays` and `autoreset`.

    Every observation group is there by its name, and every image as channels, height and width from 0 to 1. The
    curricula follow the steps that are taken.
    """

    def __init__(self, scenario: str | PathLike[str], worlds: int, **options: Any) -> None:
        self.env = VectorEnv(scenario, worlds, groups=None, arrays="torch", autoreset="same_step", **options)
        if self.env.num_envs > worlds:
            raise ValueError("rsl_rl cannot leave out agents that wait for others, so it needs one agent a world")
        self.num_envs, self.max_episode_length = worlds, self.env.time_limit
        self.num_actions = (self.env.single_action_space.shape or ())[0]
        self.cfg = {"scenario": str(scenario), **options}
        self.steps = 0
        self.env.set_progress(self.steps)
        self._observations = self._by_key(self.env.reset()[0])
        self.device = next(iter(self._observations.values())).device
        self.episode_length_buf = torch.zeros(worlds, dtype=torch.long, device=self.device)

    def _by_key(self, observation: Any) -> TensorDict:
        def shaped(values: torch.Tensor) -> torch.Tensor:
            return values.permute(0, 3, 1, 2) / 255 if values.dim() == 4 else values.float().view(self.num_envs, -1)

        by_key = observation if isinstance(observation, dict) else {"actor": observation}
        return TensorDict({key: shaped(values) for key, values in by_key.items()}, batch_size=[self.num_envs])

    def get_observations(self) -> TensorDict:
        return self._observations

    def step(self, actions: torch.Tensor) -> tuple[TensorDict, torch.Tensor, torch.Tensor, dict[str, Any]]:
        self.env.set_progress(self.steps)
        observation, rewards, terminated, truncated, info = self.env.step(actions)
        self.steps += self.num_envs
        self._observations, ended = self._by_key(observation), terminated | truncated
        self.episode_length_buf = (self.episode_length_buf + 1) * ~ended
        extras = {"time_outs": truncated}
        if "summary" in info:
            extras["final_obs"] = self._by_key(info["final_obs"])
            extras["log"] = {f"/episode/{name}": values[ended] for name, values in info["summary"].items()}
        return self._observations, rewards, ended.long(), extras
