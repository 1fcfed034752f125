"""All the runs of one algorithm, whether their objective is compiled or in Python."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from jaxga.base import devices, transfer
from jaxga.base.functions import Reading
from jaxga.engine.goal import Standing
from jaxga.engine.search import Outcome, Search
from jaxga.running.recorder import Columns
from jaxga.spaces import Genomes

Advanced = tuple[Any, Columns, Standing | None]


class Runs(ABC):
    """Works on the states of `count` runs. It never changes them, so Ctrl-C cannot spoil them.

    Attributes:
        kind: Of objective.
        search: As the caller gave it.
        reading: The search with the caller's functions traced: what is compiled.
        x64: Whether the runs have 64 bits.
        error: The traceback of the first evaluation that raised.
    """

    kind: str
    search: Search
    reading: Reading
    error: str | None = None
    first_chunk, longest_chunk = 32, 2**30  # in generations
    chunk_seconds = 0.25  # long enough to hide the host's overhead, short enough for Ctrl-C

    def __init__(self, key: jax.Array, count: int, x64: bool) -> None:
        self.key, self.count, self.x64 = transfer.fetch(transfer.without_keys(key)), count, x64

    @contextlib.contextmanager
    def settings(self) -> Iterator[None]:
        """Set up for the engine alone, so that the caller's own JAX code keeps its settings."""
        meshed = not jax.sharding.get_abstract_mesh().empty
        no_mesh = jax.set_mesh(None) if meshed else contextlib.nullcontext()
        with no_mesh, jax.enable_x64(self.x64), jax.debug_nans(False):
            yield

    @contextlib.contextmanager
    def locally(self) -> Iterator[None]:
        with self.settings(), jax.default_device(devices.local()):
            yield

    def first_pace(self, seconds: float) -> float:
        """Return the generations a second to expect, if the first populations took so long."""
        return 1 / seconds

    def widened_for(self, states: Any) -> bool:
        """Move to 64 bits if the first populations show that 32 are too few, and say whether."""
        return False

    @abstractmethod
    def prepare(self, rows: int) -> None:
        """Compile and check all that can be, for so many rows of history, off the clock."""

    @abstractmethod
    def start(self) -> Any:
        """Return the states with their first populations evaluated."""

    @abstractmethod
    def advance(self, states: Any, gaps: np.ndarray) -> Advanced:
        """Run so many generations for each entry of `gaps`, and record a row after each."""

    @abstractmethod
    def finish(self, states: Any) -> Outcome:
        """Return what the last states hold. Only its candidates may still be on a device."""

    @abstractmethod
    def gather(self, states: Any) -> Any:
        """Return the states as NumPy arrays with a leading axis of runs."""

    @abstractmethod
    def scatter(self, gathered: Any) -> Any:
        """Undo `gather`."""

    @abstractmethod
    def shapes(self, violations: bool) -> tuple[Any, Any]:
        """Return the shapes of one run's gathered state, and of a row of its history."""

    @abstractmethod
    def probes(self, gathered: Any) -> tuple[Genomes, np.ndarray] | None:
        """Return a few genomes with their outcomes, by which to know the objective again."""

    @abstractmethod
    def outcomes(self, genomes: Genomes) -> np.ndarray:
        """Return a row for each genome with its cost and its violation, outside any budget."""
