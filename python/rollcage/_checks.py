"""Turning what callers give into what the native module takes, or saying what is wrong with it."""

import json
import operator
from collections.abc import Mapping
from os import PathLike, fspath
from typing import Any

import numpy as np
from numpy.typing import NDArray

MOST_SEED = 2**63 - 1


def whole(name: str, value: Any, least: int, most: int) -> int:
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise TypeError(f"{name} must be an integer, not {type(value).__name__}")
    number = operator.index(value)
    if not least <= number <= most:
        raise ValueError(f"{name} must be from {least} to {most}, not {number}")
    return number


def optional_seed(seed: Any) -> int | None:
    return None if seed is None else whole("the seed", seed, 0, MOST_SEED)


def optional_threads(threads: Any) -> int | None:
    return None if threads is None else whole("threads", threads, 1, 1024)


def check_shape(name: str, found: tuple[int, ...], wanted: tuple[int, ...]) -> None:
    if found != wanted:
        raise ValueError(f"{name} must have the shape {wanted}, not {found}")


def on_host(name: str, values: Any) -> NDArray[Any]:
    """An array of real numbers, from an array, a list, or any library's tensor on the CPU."""
    if not isinstance(values, np.ndarray):
        try:
            is_tensor = hasattr(values, "__dlpack__")
            plain = values.detach() if hasattr(values, "detach") else values
            values = np.from_dlpack(plain) if is_tensor else np.asarray(values)
        except (BufferError, RuntimeError, TypeError, ValueError) as error:
            raise TypeError(f"{name} must be numbers in the host's memory: {error}") from error
    if values.dtype.kind not in "fiu":
        raise TypeError(f"{name} must be real numbers, not {values.dtype.name}")
    array: NDArray[Any] = values
    return array


def singles(name: str, values: Any, shape: tuple[int, ...]) -> NDArray[np.float32]:
    array = on_host(name, values)
    check_shape(name, array.shape, shape)
    return np.ascontiguousarray(array, np.float32)


def not_finite(name: str, values: NDArray[np.float32]) -> ValueError:
    place = [int(at) for at in np.argwhere(~np.isfinite(values))[0]]
    return ValueError(f"{name} must be finite, but {place} is {values[tuple(place)]}")


def toml(value: Any) -> str:
    """A value as `--set` takes it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{toml(str(key))} = {toml(inner)}" for key, inner in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(toml, value)) + "]"
    if isinstance(value, str | PathLike):
        return json.dumps(fspath(value), ensure_ascii=False)
    if isinstance(value, bool | int | float):
        return str(value).lower()
    raise TypeError(f"a setting cannot be {type(value).__name__}")
