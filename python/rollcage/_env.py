"""One world as a Gymnasium environment."""

from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any

import gymnasium
import numpy as np
from gymnasium.envs.registration import EnvSpec
from numpy.typing import NDArray

from ._checks import not_finite, optional_seed, singles
from ._spaces import each
from ._vector import VectorEnv


class Env(gymnasium.Env[Any, Any]):
    """See `make`. Several agents have a row each, their mean reward, and an episode that ends with the last one's."""

    metadata = {"render_modes": []}

    def __init__(self, scenario: str | PathLike[str], **options: Any) -> None:
        self._vector = vector = VectorEnv(scenario, 1, **options)
        self.contract, self.time_limit = vector.contract, vector.time_limit
        self._is_team = vector.num_envs > 1
        self.observation_space = vector.observation_space if self._is_team else vector.single_observation_space
        self.action_space = vector.action_space if self._is_team else vector.single_action_space
        self.spec = EnvSpec("Rollcage-v0", entry_point="rollcage:Env", kwargs={"scenario": scenario, **options})
        # The running episode's last observation and info.
        self._last: tuple[Any, dict[str, Any]] | None = None
        # The same of the next episode, which the world has begun by itself.
        self._next: tuple[Any, dict[str, Any]] | None = None

    def _own(self, observation: Any) -> Any:
        return each(np.copy if self._is_team else lambda rows: rows[0].copy(), observation)

    def _begin(self, first: tuple[Any, dict[str, Any]]) -> tuple[Any, dict[str, Any]]:
        self._last, self._next = first, None
        return self._own(first[0]), each(np.copy, first[1])

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Starts the next episode, or with a seed the first."""
        if options:
            raise ValueError(f"there are no options, such as {', '.join(map(repr, options))}")
        super().reset(seed=optional_seed(seed))
        return self._begin(self._next if self._next and seed is None else self._vector.reset(seed=seed))

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        """The action is clipped to ±1. After an episode's last step, `info["summary"]` has its figures."""
        if self._last is None:
            raise gymnasium.error.ResetNeeded("call reset() first, and again when an episode has ended")
        action = singles("the action", action, self.action_space.shape or ())
        if not np.isfinite(action).all():
            raise not_finite("the action", action)
        observation, rewards, terminated, truncated, info = self._vector.step(action.reshape(self._vector.num_envs, -1))
        ended, before = terminated | truncated, self._last[0]
        is_over = bool(ended[self._last[1].get("active", slice(None))].all())
        self._last = observation, {key: info[key] for key in ["active"] if key in info}
        given: dict[str, Any] = each(np.copy, self._last[1])
        if ended.any():
            given["summary"] = each(np.copy if self._is_team else lambda rows: float(rows[0]), info["summary"])
            given |= {"ended": ended} if self._is_team else {}
        if is_over:
            self._last, self._next = None, self._last
            observation = each(lambda final, old: np.where(ended, final.T, old.T).T, info["final_obs"], before)
        is_cut = is_over and bool(truncated.any())
        return self._own(observation), float(rewards.mean()), is_over and not is_cut, is_cut, given

    def set_progress(self, steps: int | None) -> None:
        """Moves the scenario's curricula to so many steps, or to their end, where they start."""
        self._vector.set_progress(steps)

    def save(self) -> dict[str, NDArray[Any]]:
        """All that changes in the world. After an episode's last step, that is the start of the next."""
        return self._vector.save()

    def restore(self, state: Mapping[str, NDArray[Any]]) -> tuple[Any, dict[str, Any]]:
        """Goes back to a saved state, and returns what `reset` does."""
        return self._begin(self._vector.restore(state))


def make(
    scenario: str | PathLike[str],
    *,
    settings: Mapping[str, Any] | None = None,
    split: str | None = None,
    groups: Sequence[str] | None = ("actor",),
    seed: int | None = None,
) -> Env:
    """Makes one world of a scenario, on one thread of the CPU. The arguments are those of `make_vec`."""
    return Env(scenario, settings=settings, split=split, groups=groups, seed=seed, threads=1)
