"""Runs whose values come from the host: the engine in float64, one generation at a time."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import numpy as np
from jax import Array, lax
from jax.tree_util import Partial

from jaxga.base import random
from jaxga.ga import GA, Info
from jaxga.objectives import Task
from jaxga.running.batch import platform_of
from jaxga.running.recorder import Columns
from jaxga.running.search import Search, decoded, solutions_of
from jaxga.state import State


def host_search(ga: GA, sign: float, initial: Any) -> Search:
    with jax.enable_x64(True):
        return Search(ga, Task(Partial(_on_the_host), sign), ga.encode_initial(initial))


def one_by_one(solutions: Any) -> list[Any]:
    """Return a batch as a list of solutions, with Python values in place of NumPy scalars."""
    structure: Any
    leaves, structure = jax.tree.flatten(solutions)
    columns = [leaf.tolist() if leaf.ndim == 1 else leaf.copy() for leaf in leaves]
    return [structure.unflatten(row) for row in zip(*columns, strict=True)]


class HostRuns:
    """All runs of one algorithm, between `ask` and `tell`. Arrays have a leading axis of runs.

    x64 is on only inside each method, so the caller's own JAX code keeps its precision.
    """

    def __init__(self, search: Search, key: Array, runs: int) -> None:
        self.search, self._vectorized = search, platform_of(key) != "cpu"
        self._states = self._call(_start, np.arange(runs), shared=(key,))

    @property
    def genomes(self) -> Any:
        """The genomes that wait for their values."""
        return jax.tree.map(np.asarray, self._states.asked.genomes)

    @property
    def waiting(self) -> bool:
        return self._states.asked is not None

    def ask(self) -> Any:
        """Return the solutions that wait for their values, making new ones if none do."""
        if not self.waiting:
            self._states = self._call(_vary, self._states)
        with jax.enable_x64(True):
            return solutions_of(self.search.ga.space, self.genomes)

    def tell(self, values: np.ndarray, violations: np.ndarray | None) -> Columns:
        """Finish a generation with values in the caller's sign, and return its row of history."""
        costs = self.search.task.sign * values
        self._states, row = self._call(_tell, self._states, costs, violations)
        return {name: np.asarray(column)[:, None] for name, column in row.items()}

    def finish(self) -> dict[str, Any]:
        fields = jax.tree.map(np.array, self._call(Search.finish, self._states))
        with jax.enable_x64(True):
            return decoded(self.search, fields)

    def _call(self, piece: Callable[..., Any], *each: Any, shared: tuple[Any, ...] = ()) -> Any:
        with jax.enable_x64(True):
            return _over_runs(piece, self._vectorized, (self.search, *shared), each)


@partial(jax.jit, static_argnums=(0, 1))
def _over_runs(piece: Callable[..., Any], vectorized: bool, shared: Any, each: Any) -> Any:
    def one_run(own: Any) -> Any:
        return piece(*shared, *own)

    return jax.vmap(one_run)(each) if vectorized else lax.map(one_run, each)


def _start(search: Search, key: Array, run: Array) -> State:
    return search.ga.start(random.fold_in(key, run), search.initial)


def _vary(search: Search, state: State) -> State:
    return search.ga.vary(state)


def _tell(search: Search, state: State, costs: Array, violations: Any) -> tuple[State, Info]:
    state, _ = search.ga.tell(state, costs, violations)
    return state, search.row(state)


def _on_the_host(*arguments: Any) -> None:
    raise AssertionError("the engine never evaluates a search on the host")
