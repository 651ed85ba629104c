"""A scenario as Stable-Baselines3's vector environment, which is not Gymnasium's."""

from collections.abc import Sequence
from os import PathLike
from typing import Any

import numpy as np
from numpy.typing import NDArray
from stable_baselines3.common import vec_env

from ._spaces import each
from ._vector import VectorEnv

__all__ = ["VecEnv"]


class VecEnv(vec_env.VecEnv):
    """Takes the arguments of `rollcage.make_vec`, but for `arrays` and `autoreset`. The curricula stay at their end."""

    def __init__(self, scenario: str | PathLike[str], worlds: int, **options: Any) -> None:
        self.env = VectorEnv(scenario, worlds, arrays="numpy", autoreset="same_step", **options)
        if self.env.num_envs > worlds:
            raise ValueError(
                "Stable-Baselines3 cannot leave out agents that wait for others, so it needs one agent a world"
            )
        self._seed: int | None = None
        self._actions: Any = None
        super().__init__(worlds, self.env.single_observation_space, self.env.single_action_space)

    def seed(self, seed: int | None = None) -> Sequence[int | None]:
        """One seed gives every world a stream of its own, from the next reset on."""
        self._seed = seed
        return [seed] * self.env.num_envs

    def reset(self) -> Any:
        seed, self._seed = self._seed, None
        return self.env.reset(seed=seed)[0]

    def step_async(self, actions: NDArray[Any]) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Any, NDArray[np.float32], NDArray[np.bool_], list[dict[str, Any]]]:
        observation, rewards, terminated, truncated, info = self.env.step(self._actions)
        infos: list[dict[str, Any]] = [{} for _ in rewards]
        for at in np.flatnonzero(terminated | truncated):
            summary = info["summary"]
            infos[at] = {
                "terminal_observation": each(lambda rows, at=at: rows[at], info["final_obs"]),
                "TimeLimit.truncated": bool(truncated[at]),
                "is_success": bool(summary["success"][at]),
                "episode": {"r": float(summary["return"][at]), "l": int(summary["length"][at])},
            }
        return observation, rewards, terminated | truncated, infos

    def close(self) -> None:
        self.env.close()

    def get_attr(self, attr_name: str, indices: Any = None) -> list[Any]:
        return [getattr(self.env, attr_name) for _ in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: Any = None) -> None:
        raise NotImplementedError("the worlds have no attributes of their own; give `settings` instead")

    def env_method(self, method_name: str, *arguments: Any, indices: Any = None, **named: Any) -> list[Any]:
        """Calls a method once, for all the worlds."""
        if indices is not None:
            raise NotImplementedError("a method acts on all the worlds")
        return [getattr(self.env, method_name)(*arguments, **named)] * self.env.num_envs

    def env_is_wrapped(self, wrapper_class: type, indices: Any = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]
