"""A run's policy as a function from observations to actions."""

import json
from collections.abc import Mapping
from os import PathLike
from typing import Any

import gymnasium
import numpy as np
from numpy.typing import NDArray

from . import _native, _spaces
from ._checks import check_shape, not_finite, on_host, optional_threads, singles
from ._env import Env
from ._vector import VectorEnv

AnyEnv = gymnasium.Env[Any, Any] | gymnasium.vector.VectorEnv[Any, Any, Any]


class Policy:
    """See `load_policy`. It acts as in `rollcage eval`, and runs on the CPU."""

    def __init__(self, run: str | PathLike[str], env: AnyEnv | None = None, threads: int | None = None) -> None:
        own = getattr(env, "unwrapped", env)
        own = own._vector if isinstance(own, Env) else own
        if own is not None and not isinstance(own, VectorEnv):
            raise TypeError(f"env must be one of Rollcage's, not {type(own).__name__}")
        self._pilot = _native.Pilot(run, own._worlds if own else None, optional_threads(threads))
        self.contract: dict[str, Any] = json.loads(self._pilot.contract())
        self._entries = _spaces.entries(self.contract, ["actor"])
        self._is_fresh = True

    def reset(self) -> None:
        """Makes the next call the first of every episode."""
        self._is_fresh = True

    def __call__(self, observation: Any, first: Any = None) -> NDArray[np.float32]:
        """The action for one observation, or a row for each of a batch.

        Args:
            observation: As the environments give it. A text may be a string, which then holds for the whole batch.
            first: Which rows are the first of an episode: `terminated | truncated` of the last step. A policy with a
                memory forgets there, and a flow starts its noise again.
        """
        by_key = observation if isinstance(observation, Mapping) else {"actor": observation}
        if missing := [entry.name for entry in self._entries if entry.name not in by_key]:
            raise ValueError(f"the observation must be a dictionary with {', '.join(map(repr, missing))} too")
        batch = on_host("the observation", by_key["actor"]).shape[:-1][:1]
        count, agents = (*batch, 1)[0], self.contract["agents"]
        if count == 0:
            raise ValueError("the batch is empty")
        sentence, parts = None, [("active", 0, np.ones(count, np.float32))]
        for entry in self._entries:
            values = by_key[entry.name]
            if entry.kind == "text" and entry.number == 0 and isinstance(values, str):
                sentence, values = values, np.zeros(batch, int)
            parts.append((entry.kind, entry.number, packed(entry, values, batch)))
        starts = np.zeros(batch) if first is None else np.asarray(first)
        check_shape("first", starts.shape, batch)
        parts.append(("truncated", 0, np.logical_or(starts, self._is_fresh).astype(np.float32).reshape(count)))
        actions = self._pilot.act(-(-count // agents), parts, sentence)
        self._is_fresh = False
        size = _spaces.action_size(self.contract)
        return actions[: count * size].reshape(*batch, size)


def packed(entry: _spaces.Entry, values: Any, batch: tuple[int, ...]) -> NDArray[np.float32]:
    """One key of an observation as a step's buffers hold it."""
    name = f"the observation's {entry.name!r}"
    if entry.kind == "image":
        image = on_host(name, values)
        check_shape(name, image.shape, (*batch, *entry.shape))
        if image.dtype != np.uint8:
            raise TypeError(f"{name} must be uint8, not {image.dtype.name}")
        return np.ascontiguousarray(np.pad(image.reshape(-1, entry.size), ((0, 0), (0, -entry.size % 4)))).view(
            np.float32
        )
    numbers = singles(name, values, (*batch, *entry.shape))
    if not np.isfinite(numbers).all():
        raise not_finite(name, numbers)
    if entry.kind == "text" and not np.isin(numbers, np.arange(entry.sentences)).all():
        raise ValueError(f"{name} must be a string, or whole numbers from 0 to {entry.sentences - 1}")
    return numbers


def load_policy(run: str | PathLike[str], env: AnyEnv | None = None, *, threads: int | None = None) -> Policy:
    """Loads a checkpoint, or a run's newest.

    Args:
        env: The environment that it is to act in, if that is not the run's own scenario. One that does not fit is
            refused, and the numbers of its sentences are then understood.
        threads: CPU threads, or None for one on each core.
    """
    return Policy(run, env, threads)
