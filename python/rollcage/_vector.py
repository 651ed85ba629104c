"""Many worlds as one Gymnasium vector environment."""

import json
import secrets
import warnings
from collections.abc import Mapping, Sequence
from os import PathLike
from typing import Any, Literal

import gymnasium
import numpy as np
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space
from numpy.typing import NDArray

from . import _native, _spaces
from ._arrays import Arrays, NumpyArrays, TorchArrays
from ._checks import MOST_SEED, check_shape, optional_seed, optional_threads, toml, whole

# In a saved state, beside the worlds' own tensors.
SEED, FORMAT = "rollcage.seed", "rollcage.format"


class VectorEnv(gymnasium.vector.VectorEnv[Any, Any, Any]):
    """See `make_vec`. Agent `a` of world `w` is environment `a * worlds + w`."""

    def __init__(
        self,
        scenario: str | PathLike[str],
        worlds: int,
        *,
        settings: Mapping[str, Any] | None = None,
        split: str | None = None,
        groups: Sequence[str] | None = ("actor",),
        device: str = "cpu",
        threads: int | None = None,
        seed: int | None = None,
        arrays: Literal["numpy", "torch"] = "numpy",
        autoreset: Literal["same_step", "next_step"] = "same_step",
    ) -> None:
        if arrays not in ("numpy", "torch"):
            raise ValueError(f'arrays must be "numpy" or "torch", not {arrays!r}')
        if not isinstance(settings or {}, Mapping):
            raise TypeError("settings must be a dictionary, such as {'robot.mass': 0.03}")
        modes = {"same_step": AutoresetMode.SAME_STEP, "next_step": AutoresetMode.NEXT_STEP}
        if autoreset not in modes:
            raise ValueError(f'autoreset must be "same_step" or "next_step", not {autoreset!r}')
        self.metadata = {"autoreset_mode": modes[autoreset], "render_modes": []}
        self._waits = autoreset == "next_step"
        overrides = [f"{key}={toml(value)}" for key, value in (settings or {}).items()]
        self.worlds = whole("worlds", worlds, 1, 10**9)
        place = (device, optional_threads(threads))
        seed = secrets.randbits(63) if seed is None else whole("the seed", seed, 0, MOST_SEED)
        self._worlds = _native.Worlds((scenario, overrides, split), self.worlds, place, seed)
        facts = json.loads(self._worlds.facts())
        for warning in facts["warnings"]:
            warnings.warn(warning, stacklevel=3)
        self.contract: dict[str, Any] = facts["contract"]
        self.time_limit: int = facts["time_limit"]
        self.num_envs = self.worlds * self.contract["agents"]
        if self._waits and self.num_envs > self.worlds:
            raise ValueError('autoreset="next_step" needs one agent a world')

        self._figures: list[str] = facts["summary"]
        self._entries = _spaces.entries(self.contract, groups)
        self._is_plain = _spaces.is_plain(self._entries)
        self._action_shape = (self.num_envs, _spaces.action_size(self.contract))
        self.single_observation_space = _spaces.observation_space(self._entries)
        self.single_action_space = gymnasium.spaces.Box(-1, 1, self._action_shape[1:], np.float32)
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)

        always = [("reward", 0), ("terminated", 0), ("truncated", 0), ("active", 0)]
        always += [(entry.kind, entry.number) for entry in self._entries]
        finals = [(f"final_{entry.kind}", entry.number) for entry in self._entries if entry.kind != "text"]
        kind = TorchArrays if arrays == "torch" else NumpyArrays
        self._arrays: Arrays = kind(self._worlds, self.num_envs, always, [("summary", 0), *finals])
        # The last observation, by key. It is empty until the first reset.
        self._seen: dict[str, Any] = {}
        # With `next_step`: which worlds the next step only resets.
        self._waiting = np.zeros(self.worlds, bool)

    def _shaped(self, entry: _spaces.Entry, rows: Any) -> Any:
        xp = self._arrays.xp
        if entry.kind == "image":
            return rows.view(xp.uint8)[:, : entry.size].reshape(-1, *entry.shape)
        return xp.asarray(rows[:, 0], dtype=xp.int64) if entry.kind == "text" else rows

    def _see(self, parts: list[Any]) -> tuple[Any, dict[str, Any]]:
        self._seen = {
            entry.name: self._shaped(entry, part) for entry, part in zip(self._entries, parts[4:], strict=True)
        }
        info = {"active": parts[3][:, 0] > 0} if self.num_envs > self.worlds else {}
        return self._observation(self._seen), info

    def _observation(self, by_key: dict[str, Any]) -> Any:
        return by_key[self._entries[0].name] if self._is_plain else dict(by_key)

    def _require_reset(self) -> None:
        if not self._seen:
            raise gymnasium.error.ResetNeeded("call reset() first")

    def reset(self, *, seed: int | None = None, options: dict[str, Any] | None = None) -> tuple[Any, dict[str, Any]]:
        """Starts each world's next episode, or with a seed its first. `options["reset_mask"]` picks the worlds."""
        seed, options = optional_seed(seed), dict(options or {})
        mask = options.pop("reset_mask", None)
        if options:
            raise ValueError(f"the only option is 'reset_mask', not {', '.join(map(repr, options))}")
        if mask is not None:
            self._require_reset()
            if seed is not None:
                raise ValueError("a seed starts all the worlds anew, so it cannot go with a reset_mask")
            check_shape("reset_mask", tuple(np.shape(mask)), (self.worlds,))
            mask = mask.tolist() if hasattr(mask, "tolist") else list(mask)
            if not all(isinstance(chosen, bool | np.bool_) for chosen in mask):
                raise TypeError("reset_mask must be booleans, one for each world")
        super().reset(seed=seed)
        self._worlds.reset(seed, mask)
        self._waiting[:] = False
        return self._see(self._arrays.observe())

    def step(self, actions: Any) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Actions are clipped to ±1. With `same_step`, an episode's last step shows the next one's start."""
        self._require_reset()
        before, (parts, ended, last) = self._seen, self._arrays.step(actions, self._action_shape)
        observation, info = self._see(parts)
        terminated, truncated = parts[1][:, 0] > 0, parts[2][:, 0] > 0
        if last:
            info["_final_obs"] = info["_summary"] = terminated | truncated
            info["summary"] = dict(
                zip(self._figures, self._arrays.spread(last[0], ended, self.num_envs).T, strict=True)
            )
            info["final_obs"] = self._observation(self._finals(before, ended, last[1:], terminated))
        stepped = observation, parts[0][:, 0], terminated, truncated, info
        return self._put_off(*stepped) if self._waits else stepped

    def _put_off(
        self, observation: Any, rewards: Any, terminated: Any, truncated: Any, info: dict[str, Any]
    ) -> tuple[Any, Any, Any, Any, dict[str, Any]]:
        """Turns a step into one of `next_step`. A world that waited has stepped too, and now starts another episode."""
        if len(waited := np.flatnonzero(self._waiting)):
            self._worlds.reset(None, self._waiting.tolist())
            observation = self._see(self._arrays.observe())[0]
            rewards[waited], terminated[waited], truncated[waited] = 0, False, False
        ended, finals = terminated | truncated, info.pop("final_obs", None)
        self._waiting = np.array(ended.tolist())
        if not self._waiting.any():
            return observation, rewards, terminated, truncated, {}

        def choose(final: Any, own: Any) -> Any:
            return self._arrays.xp.where(ended.reshape(-1, *[1] * (own.ndim - 1)), final, own)

        info = {"summary": info["summary"], "_summary": ended}
        return _spaces.each(choose, finals, observation), rewards, terminated, truncated, info

    def _finals(self, before: dict[str, Any], ended: Any, last: list[Any], terminated: Any) -> dict[str, Any]:
        finals = {}
        for at, entry in enumerate(self._entries):
            rows = before[entry.name][ended] if entry.kind == "text" else self._shaped(entry, last[at])
            if entry.kind == "image":
                # No picture is taken of a terminal state.
                rows = self._arrays.xp.where(terminated[ended][:, None, None, None], before[entry.name][ended], rows)
            finals[entry.name] = self._arrays.spread(rows, ended, self.num_envs)
        return finals

    def set_progress(self, steps: int | None) -> None:
        """Moves the scenario's curricula to so many steps of all worlds together, or to their end, where they start."""
        self._worlds.set_progress(None if steps is None else whole("steps", steps, 0, 2**63 - 1))

    def save(self) -> dict[str, NDArray[Any]]:
        """All that changes in the worlds, as arrays that `numpy.savez` can keep."""
        self._require_reset()
        seed, tensors = self._worlds.save()
        return {**tensors, SEED: np.array(seed, np.uint64), FORMAT: np.array(1)}

    def restore(self, state: Mapping[str, NDArray[Any]]) -> tuple[Any, dict[str, Any]]:
        """Goes back to a saved state, and returns what `reset` does."""
        if not isinstance(state, Mapping) or SEED not in state or FORMAT not in state:
            raise TypeError("the state must be what save() gave")
        if state[FORMAT] != 1:
            raise ValueError(f"the state has format {state[FORMAT]}, and this version reads format 1")
        self._worlds.restore(int(state[SEED]), {name: state[name] for name in state if name not in (SEED, FORMAT)})
        self._waiting[:] = False
        return self._see(self._arrays.observe())


def make_vec(
    scenario: str | PathLike[str],
    worlds: int,
    *,
    settings: Mapping[str, Any] | None = None,
    split: str | None = None,
    groups: Sequence[str] | None = ("actor",),
    device: str = "cpu",
    threads: int | None = None,
    seed: int | None = None,
    arrays: Literal["numpy", "torch"] = "numpy",
    autoreset: Literal["same_step", "next_step"] = "same_step",
) -> VectorEnv:
    """Makes `worlds` worlds of a scenario: a file, a shipped name, or a run's folder.

    Args:
        settings: Changes to the scenario, by their dotted keys.
        split: One of the scenario's splits.
        groups: The groups of numbers that are observed, or None for all. Images and texts always are.
        device: `cpu`, `wgpu`, `cuda` or `cuda:N`.
        threads: CPU threads, or None for one on each core.
        seed: The seed until `reset` is given one, or None for a random one.
        arrays: With `torch`, everything is a tensor on the worlds' device.
        autoreset: With `next_step`, an episode's last step gives its final observation, and the next only resets.
    """
    return VectorEnv(
        scenario,
        worlds,
        settings=settings,
        split=split,
        groups=groups,
        device=device,
        threads=threads,
        seed=seed,
        arrays=arrays,
        autoreset=autoreset,
    )
