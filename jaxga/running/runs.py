"""All the runs of one algorithm, whether their objective is compiled or on the host."""

from abc import ABC, abstractmethod
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxga.running import memory
from jaxga.running.goal import Standing
from jaxga.running.recorder import Columns
from jaxga.running.search import Search
from jaxga.spaces import Genomes


class Runs(ABC):
    """Works on the states of `count` runs. It never changes them, so Ctrl-C cannot spoil them."""

    kind: str  # of objective
    constraints: int
    error: str | None = None  # the traceback of the first evaluation that raised

    def __init__(self, search: Search, key: Array, count: int) -> None:
        memory.require_room(search.ga, count)
        self.search, self.key, self.count = search, key, count
        self.precision = jnp.result_type(float).name

    @abstractmethod
    def finish(self, states: Any) -> dict[str, Any]:
        """Return the fields of a `Result` that come from the last states."""

    @abstractmethod
    def gather(self, states: Any) -> Any:
        """Return the states as NumPy arrays with a leading axis of runs."""

    @abstractmethod
    def scatter(self, gathered: Any) -> Any:
        """Undo `gather`."""

    @abstractmethod
    def shapes(self, violations: bool) -> tuple[Any, Any]:
        """Return the shapes of one run's gathered state, and of a row of its history."""


class DrivenRuns(Runs):
    """Runs that have their objective, and so can move on by themselves."""

    first_chunk, longest_chunk = 32, 2**30  # in generations
    chunk_seconds = 0.25  # long enough to hide the host's overhead, short enough for Ctrl-C

    def prepare(self) -> None:
        """Compile and check all that can be, before any clock starts."""

    def first_pace(self, seconds: float) -> float:
        """Return the generations a second to expect, if the first populations took so long."""
        return 1 / seconds

    @abstractmethod
    def start(self) -> Any:
        """Return the states with their first populations evaluated."""

    @abstractmethod
    def advance(self, states: Any, gaps: np.ndarray) -> tuple[Any, Columns, Standing | None]:
        """Run so many generations for each entry of `gaps`, and record a row after each."""

    @abstractmethod
    def witnesses(self, gathered: Any) -> tuple[Genomes, np.ndarray]:
        """Return a few genomes with their outcomes, by which to know the objective again."""

    @abstractmethod
    def outcomes(self, genomes: Genomes) -> np.ndarray:
        """Return a row for each genome with its cost and its violation, outside any budget."""
