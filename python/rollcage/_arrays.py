"""The two kinds of array in which the worlds are stepped: NumPy's, and PyTorch's in the worlds' own memory."""

from collections.abc import Sequence
from typing import Any, Protocol

import numpy as np

from . import _native
from ._checks import check_shape, not_finite, singles

Parts = Sequence[tuple[str, int]]
ACTIONS = "the actions"


class Arrays(Protocol):
    """Every part comes as float32, with a row for each column. An image's row holds its bytes."""

    # The library, for what NumPy and PyTorch call alike.
    xp: Any

    def observe(self) -> list[Any]: ...

    def step(self, actions: Any, shape: tuple[int, int]) -> tuple[list[Any], Any, list[Any]]:
        """The parts; the numbers of the columns whose episodes ended; and those columns' last parts."""

    def spread(self, rows: Any, numbers: Any, count: int) -> Any:
        """Zeros with `count` rows, of which those of these numbers are `rows`."""


class NumpyArrays:
    xp: Any = np

    def __init__(self, worlds: _native.Worlds, columns: int, always: Parts, last: Parts) -> None:
        worlds.want(always, last)
        self._worlds, self._columns = worlds, columns

    def observe(self) -> list[Any]:
        return [part.reshape(self._columns, -1) for part in self._worlds.observe()]

    def step(self, actions: Any, shape: tuple[int, int]) -> tuple[list[Any], Any, list[Any]]:
        actions = singles(ACTIONS, actions, shape)
        if (stepped := self._worlds.step(actions)) is None:
            raise not_finite(ACTIONS, actions)
        parts, ended, last = stepped
        last = [part.reshape(len(ended), -1) for part in last] if len(ended) else []
        return [part.reshape(self._columns, -1) for part in parts], ended, last

    def spread(self, rows: Any, numbers: Any, count: int) -> Any:
        dense = np.zeros((count, *rows.shape[1:]), rows.dtype)
        dense[numbers] = rows
        return dense


class TorchArrays:
    """Reads and writes through DLPack, so on CUDA nothing goes by way of the host. It keeps to the default stream."""

    def __init__(self, worlds: _native.Worlds, columns: int, always: Parts, last: Parts) -> None:
        import torch

        def view(kind: str, number: int = 0) -> Any:
            if (found := worlds.view(kind, number)) is None:
                raise ValueError('arrays="torch" needs the device cpu or cuda')
            return torch.from_dlpack(found)

        self.xp, self._worlds, self._columns = torch, worlds, columns
        self._always, self._last = [view(*part) for part in always], [view(*part) for part in last]
        self._actions, self._ends = view("action"), [view("terminated"), view("truncated")]
        self.device = self._actions.device

    def _rows(self, view: Any) -> Any:
        return view.clone(memory_format=self.xp.contiguous_format).flatten(0, 1)[: self._columns]

    def observe(self) -> list[Any]:
        return [self._rows(view) for view in self._always]

    def step(self, actions: Any, shape: tuple[int, int]) -> tuple[list[Any], Any, list[Any]]:
        torch = self.xp
        if not isinstance(actions, torch.Tensor):
            actions = torch.tensor(singles(ACTIONS, actions, shape))
        if actions.is_complex() or actions.dtype == torch.bool:
            raise TypeError(f"{ACTIONS} must be real numbers, not {actions.dtype}")
        check_shape(ACTIONS, tuple(actions.shape), shape)
        actions = actions.detach().to(self.device, torch.float32)
        tiles, lanes, size = self._actions.shape
        self._actions.copy_(
            torch.nn.functional.pad(actions, (0, 0, 0, tiles * lanes - shape[0])).reshape(-1, lanes, size)
        )
        # This also waits for the copy, on whichever stream that is.
        if not torch.isfinite(actions).all():
            raise not_finite(ACTIONS, actions.cpu().numpy())
        self._worlds.advance()
        ended = (self._ends[0] + self._ends[1]).flatten()[: self._columns].nonzero()[:, 0]
        return self.observe(), ended, [view[ended // lanes, ended % lanes] for view in self._last] if len(ended) else []

    def spread(self, rows: Any, numbers: Any, count: int) -> Any:
        return rows.new_zeros((count, *rows.shape[1:])).index_copy_(0, numbers, rows)
