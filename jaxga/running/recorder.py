"""A history of bounded length, kept on the host."""

import numpy as np

_CAPACITY = 1024
MOST_ROWS = _CAPACITY + 1  # the last generation may lie off the stride

Columns = dict[str, np.ndarray]


def stride_at(generation: int) -> int:
    """Return the least power of two whose multiples up to `generation` fit in the history."""
    return 1 << (generation // _CAPACITY).bit_length()


class Recorder:
    """Rows for the multiples of a stride that doubles whenever they no longer fit, and the last.

    Each column has the shape (runs, rows).
    """

    def __init__(self) -> None:
        self.generations = np.zeros(0, np.int64)
        self.columns: Columns = {}

    def due(self, stop: int) -> np.ndarray:
        """Return the generations still to be recorded, up to and including `stop`."""
        stride = stride_at(stop)
        first = (self.generations[-1] // stride + 1) * stride if len(self.generations) else 0
        return np.append(np.arange(first, stop, stride), stop)

    def extend(self, generations: np.ndarray, columns: Columns) -> None:
        """Add the rows of those generations, and drop the rows that the stride has outgrown."""
        joined = np.append(self.generations, generations)
        kept = (joined % stride_at(int(joined[-1])) == 0) | (joined == joined[-1])
        self.generations = joined[kept]
        for name, rows in columns.items():
            earlier = self.columns.get(name, rows[:, :0])
            self.columns[name] = np.append(earlier, rows, axis=1)[:, kept]
