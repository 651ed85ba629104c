"""A contract's observations and actions as Gymnasium's spaces."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from gymnasium import spaces


@dataclass(frozen=True)
class Entry:
    """One key of an observation: a `group` of numbers, an `image`, or a `text` as the number of its sentence."""

    name: str
    kind: str
    number: int
    shape: tuple[int, ...]
    sentences: int = 0

    def space(self) -> spaces.Space[Any]:
        if self.kind == "text":
            return spaces.Discrete(self.sentences)
        if self.kind == "image":
            return spaces.Box(0, 255, self.shape, np.uint8)
        return spaces.Box(-np.inf, np.inf, self.shape, np.float32)

    @property
    def size(self) -> int:
        return math.prod(self.shape)


def entries(contract: dict[str, Any], groups: Sequence[str] | None) -> list[Entry]:
    """These groups, or all, and then every image and text."""
    sizes = {
        group["name"]: sum(term["size"] * term["history"]["length"] for term in group["terms"])
        for group in contract["observations"]
    }
    if isinstance(groups, str):
        raise TypeError(f"groups must be a list of names, such as [{groups!r}]")
    for name in groups or ():
        if name not in sizes:
            raise ValueError(f"there is no observation group {name!r}; there are {', '.join(sizes)}")
    names = list(sizes) if groups is None else groups
    found = [Entry(name, "group", list(sizes).index(name), (sizes[name],)) for name in names]
    found += [Entry(image["name"], "image", at, tuple(image["shape"])) for at, image in enumerate(contract["images"])]
    found += [Entry(text["name"], "text", at, (), len(text["sentences"])) for at, text in enumerate(contract["texts"])]
    if not found or len({entry.name for entry in found}) < len(found):
        raise ValueError(f"an observation needs one or more keys, all different, not {[one.name for one in found]}")
    return found


def is_plain(found: list[Entry]) -> bool:
    """Whether an observation is one vector, and so no dictionary."""
    return len(found) == 1 and found[0].kind == "group"


def observation_space(found: list[Entry]) -> spaces.Space[Any]:
    return found[0].space() if is_plain(found) else spaces.Dict([(entry.name, entry.space()) for entry in found])


def action_size(contract: dict[str, Any]) -> int:
    return int(len(contract["action"]["names"]) * contract["action"]["chunk"])


def each(change: Any, *observations: Any) -> Any:
    """Applies a function to some observations' arrays, key by key."""
    if isinstance(observations[0], dict):
        return {key: change(*(one[key] for one in observations)) for key in observations[0]}
    return change(*observations)
