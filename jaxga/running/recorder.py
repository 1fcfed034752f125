"""A history of bounded length, kept on the host."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np

from jaxga.base import transfer

_CAPACITY = 1024
MOST_ROWS = _CAPACITY + 1  # the last generation may lie off the stride

Columns = dict[str, np.ndarray]


def stride_at(generation: int) -> int:
    """Return the least power of two whose multiples up to `generation` fit in the history."""
    return 1 << (generation // _CAPACITY).bit_length()


def last_at_stride(generation: int) -> int:
    """Return the last generation that has the same stride as this one."""
    return _CAPACITY * stride_at(generation) - 1


@dataclass(frozen=True)
class Recorder:
    """Rows for the multiples of a stride that doubles whenever they no longer fit, and the last.

    Each column has the shape (runs, rows).
    """

    generations: np.ndarray = field(default_factory=lambda: np.zeros(0, np.int64))
    columns: Columns = field(default_factory=dict)

    @property
    def last(self) -> int:
        """The last generation, or -1 before the first."""
        return int(self.generations[-1]) if len(self.generations) else -1

    def due(self, stop: int) -> np.ndarray:
        """Return the generations still to be recorded, up to and including `stop`."""
        stride = stride_at(stop)
        return np.append(np.arange((self.last // stride + 1) * stride, stop, stride), stop)

    def extended(self, generations: np.ndarray, columns: Columns) -> Self:
        """Return this history with more rows, and without those that the stride has outgrown."""
        joined = np.append(self.generations, generations)
        kept = (joined % stride_at(int(joined[-1])) == 0) | (joined == joined[-1])
        grown = transfer.joined([self.columns, columns] if self.columns else [columns], axis=1)
        if not kept.all():
            grown = {name: column[:, kept] for name, column in grown.items()}
        return type(self)(joined[kept], grown)

    def until(self, last: int) -> Self:
        """Return this history as if it had ended at a generation after which nothing changed."""
        count = np.searchsorted(self.generations, last) + 1
        columns = {name: column[:, :count] for name, column in self.columns.items()}
        return type(self)(np.minimum(self.generations[:count], last), columns)
