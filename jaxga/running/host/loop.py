"""Runs whose values come from the host: the engine in float64, one generation at a time."""

import contextlib
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.tree_util import Partial

from jaxga.analysis.candidates import solutions_of
from jaxga.base import devices, random
from jaxga.base.fusion import when
from jaxga.engine.algorithm import Algorithm
from jaxga.objectives import Task
from jaxga.running import transfer
from jaxga.running.goal import Goal, Standing
from jaxga.running.runs import Runs
from jaxga.running.search import Search, decoded
from jaxga.spaces import Genomes


class Told(NamedTuple):
    """The states after a generation, with their row of history and their standing."""

    states: Any
    row: dict[str, Any]
    standing: Standing | None


@contextlib.contextmanager
def in_float64() -> Iterator[None]:
    """Set up for the engine alone, so that the caller's own JAX code keeps its precision."""
    with jax.enable_x64(True), jax.default_device(devices.local()):
        yield


def host_search(ga: Algorithm, sign: float, initial: Any, goal: Goal | None = None) -> Search:
    with in_float64():
        return Search(ga, Task(Partial(_on_the_host), sign), ga.encode_initial(initial), goal)


def one_by_one(solutions: Any) -> list[Any]:
    """Return a batch as a list of solutions, with Python values in place of NumPy scalars."""
    structure: Any
    leaves, structure = jax.tree.flatten(solutions)
    columns = [leaf.tolist() if leaf.ndim == 1 else leaf.copy() for leaf in leaves]
    return [structure.unflatten(row) for row in zip(*columns, strict=True)]


class HostRuns(Runs):
    """All runs of one algorithm, through `ask` and `tell`. Arrays have a leading axis of runs."""

    kind = "AskTell"

    def __init__(self, search: Search, key: Array, count: int, constraints: int) -> None:
        with in_float64():
            super().__init__(search, key, count)
        self.constraints = constraints

    def ask(self, told: Told | None) -> tuple[Any, Any]:
        """Return the next solutions, or the first, and the states that wait for their values."""
        if told is None:
            genomes, asked = self._call(_start, np.arange(self.count), shared=(self.key,))
        else:
            genomes, asked = self._call(_vary, told.states)
        with in_float64():
            return solutions_of(self.search.ga.space, genomes), asked

    def tell(self, told: Told | None, asked: Any, values: np.ndarray, violations: Any) -> Told:
        """Finish a generation with values in the caller's sign. Runs that have stopped stay."""
        before = told.states if told and self.search.goal else None
        costs = self.search.task.sign * values
        return _on_host(self._call(_tell, before, asked, costs, violations))

    def finish(self, states: Told) -> dict[str, Any]:
        fields = jax.tree.map(np.array, self._call(Search.finish, states.states))
        with in_float64():
            return decoded(self.search, fields) | {"error": self.error}

    def gather(self, states: Told) -> Any:
        return transfer.fetch(transfer.without_keys(states.states))

    def scatter(self, gathered: Any) -> Told:
        return _on_host(self._call(_restore, gathered))

    def shapes(self, violations: bool) -> tuple[Any, Any]:
        def first(search: Search, key: Array) -> Any:
            zeros = jnp.zeros(search.ga.population_size)
            asked = _start(search, key, jnp.int32(0))[1]
            told = _tell(search, None, asked, zeros, zeros if violations else None)
            return transfer.without_keys(told.states), told.row

        with in_float64():
            return jax.eval_shape(first, self.search, self.key)

    def _call(self, piece: Callable[..., Any], *each: Any, shared: tuple[Any, ...] = ()) -> Any:
        with in_float64():
            return _over_runs(piece, devices.accelerated(), (self.search, *shared), each)


def _on_host(told: Told) -> Told:
    row = {name: np.asarray(column)[:, None] for name, column in told.row.items()}
    return Told(told.states, row, transfer.fetch(told.standing))


@partial(jax.jit, static_argnums=(0, 1))
def _over_runs(piece: Callable[..., Any], vectorized: bool, shared: Any, each: Any) -> Any:
    def one_run(own: Any) -> Any:
        return piece(*shared, *own)

    return devices.over_runs(one_run, each, vectorized)


def _start(search: Search, key: Array, run: Array) -> tuple[Genomes, Any]:
    state = search.ga.start(random.fold_in(key, run), search.initial)
    return state.asked.genomes, state


def _vary(search: Search, state: Any) -> tuple[Genomes, Any]:
    state = search.ga.vary(state)
    return state.asked.genomes, state


def _tell(search: Search, before: Any, asked: Any, costs: Array, violations: Any) -> Told:
    state, _ = search.ga.tell(asked, costs, violations)
    if before is not None:
        state = when(search.stopped(before), lambda _: before, state)
    return Told(state, search.row(state), search.standing(state))


def _restore(search: Search, gathered: Any) -> Told:
    state = transfer.with_keys(gathered)
    return Told(state, search.row(state), search.standing(state))


def _on_the_host(*arguments: Any) -> None:
    raise AssertionError("the engine never evaluates a search on the host")
