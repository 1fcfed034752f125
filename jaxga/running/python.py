"""Runs whose values come from Python: the engine in float64, one generation at a time."""

import traceback
import warnings
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxga.analysis.candidates import solutions_of
from jaxga.base import devices, functions, rows, transfer
from jaxga.base.functions import Reading
from jaxga.base.fusion import when
from jaxga.engine.algorithm import Algorithm
from jaxga.engine.goal import Goal, Standing
from jaxga.engine.search import Outcome, Search
from jaxga.members.evaluation import Evaluation
from jaxga.objectives import Task
from jaxga.objectives.evaluator import Evaluator
from jaxga.running import memory
from jaxga.running.runs import Advanced, Runs
from jaxga.spaces import Genomes
from jaxga.storage import probes


class Told(NamedTuple):
    """The states after a generation, with their row of history and their standing."""

    states: Any
    row: dict[str, Any]
    standing: Standing | None


class PythonRuns(Runs):
    """With an `evaluator` they move on by themselves, and without one through `ask` and `tell`."""

    first_chunk, longest_chunk = 0, 1  # evaluations may be dear, so Ctrl-C loses few of them

    def __init__(
        self,
        ga: Algorithm,
        key: Array,
        count: int,
        sign: float,
        initial: Any,
        constraints: int,
        goal: Goal | None = None,
        evaluator: Evaluator | None = None,
    ) -> None:
        super().__init__(key, count, x64=True)
        self.kind, self._evaluator = "External" if evaluator else "AskTell", evaluator
        if evaluator and transfer.process_count() > 1:
            raise ValueError(
                "under jax.distributed, every process would evaluate an External objective on its "
                "own. Search from one process, and give External an executor"
            )
        with self.locally():
            memory.least_for_one_run(ga, count)
            task = Task(None, sign, constraints=constraints)
            self.search = Search.of(ga, task, initial, goal, count)
            self.reading = self.search.read()

    def ask(self, told: Told | None) -> tuple[Any, Any]:
        """Return the next solutions, or the first, and the states that wait for their values."""
        if told is None:
            genomes, asked = self._call(_start, np.arange(self.count), shared=(self.key,))
        else:
            genomes, asked = self._call(_vary, told.states)
        with self.locally():
            return solutions_of(self.search.ga.space, genomes), asked

    def tell(self, told: Told | None, asked: Any, values: np.ndarray, violations: Any) -> Told:
        """Finish a generation with values in the caller's sign. Runs that have stopped stay."""
        before = told.states if told and self.search.goal else None
        evaluation = Evaluation(self.search.task.sign * values, violations)
        return _fetched(self._call(_tell, before, asked, evaluation))

    def prepare(self, rows: int) -> None:
        told = None
        for size in (self.search.ga.population_size, self.search.ga.offspring):
            zeros = np.zeros((self.count, size))
            told = self._tell_table(told, self.ask(told)[1], np.stack([zeros, zeros], axis=-1))

    def start(self) -> Told:
        return self._generation(None)

    def advance(self, states: Told, gaps: np.ndarray) -> Advanced:
        told = self._generation(states) if gaps.item() else states
        return told, told.row, told.standing

    def finish(self, states: Told) -> Outcome:
        return jax.tree.map(np.array, self._call(Search.finish, states.states))

    def gather(self, states: Told) -> Any:
        return transfer.fetch(transfer.without_keys(states.states))

    def scatter(self, gathered: Any) -> Told:
        return _fetched(self._call(_told, gathered))

    def shapes(self, violations: bool) -> tuple[Any, Any]:
        def first(reading: Reading, key: Any) -> Any:
            (search,), zeros = reading.arguments, jnp.zeros(self.search.ga.population_size)
            asked = search.sample(transfer.with_keys(key), jnp.int32(0))
            told = _tell(search, None, asked, Evaluation(zeros, zeros if violations else None))
            return transfer.without_keys(told.states), told.row

        with self.locally(), functions.usual_rules():
            return jax.eval_shape(first, self.reading, self.key)

    def probes(self, gathered: Any) -> tuple[Genomes, np.ndarray] | None:
        with self.locally():
            first = rows.take(gathered, 0)
            return transfer.fetch(probes.best_and_worst(first)) if self._evaluator else None

    def outcomes(self, genomes: Genomes) -> np.ndarray:
        with self.locally():
            solutions = solutions_of(self.search.ga.space, rows.take(genomes, None))
        table, errors = self._evaluate(solutions, afresh=True)
        if errors:  # a broken objective must not pass for another one
            raise errors[0]
        return table[0] * [self.search.task.sign, 1]

    def _evaluate(self, solutions: Any, afresh: bool = False) -> tuple[np.ndarray, list[Exception]]:
        assert self._evaluator
        outcomes = self._evaluator(self.search.ga.space, solutions, afresh)
        table = np.array([[(one.value, one.violation) for one in run] for run in outcomes], float)
        return table, [one.error for run in outcomes for one in run if one.error]

    def _generation(self, told: Told | None) -> Told:
        solutions, asked = self.ask(told)
        going = np.s_[:] if not (told and told.standing) else told.standing.stopped == 0
        evaluated, errors = self._evaluate(rows.take(solutions, going))
        if told is None and len(errors) == evaluated[..., 0].size:
            raise errors[0]
        if errors and self.error is None:
            self.error = "".join(traceback.format_exception(errors[0]))
            message = "an evaluation raised, and counts as failed; so will any others"
            warnings.warn(f"{message}\n{self.error}", RuntimeWarning, stacklevel=1)
        table = np.zeros((self.count, *evaluated.shape[1:]))
        table[going] = evaluated
        return self._tell_table(told, asked, table)

    def _tell_table(self, told: Told | None, asked: Any, table: np.ndarray) -> Told:
        violations = table[..., 1] if self.search.task.constraints else None
        return self.tell(told, asked, table[..., 0], violations)

    def _call(self, piece: Callable[..., Any], *each: Any, shared: tuple[Any, ...] = ()) -> Any:
        with self.locally():
            return _over_runs(piece, devices.accelerated(), self.reading, shared, each)


def _fetched(told: Told) -> Told:
    row, standing = transfer.fetch((told.row, told.standing))
    return Told(told.states, {name: column[:, None] for name, column in row.items()}, standing)


@partial(jax.jit, static_argnums=(0, 1))
@functions.usual_rules()
def _over_runs(piece: Any, vectorized: bool, reading: Reading, shared: Any, each: Any) -> Any:
    shared, each = transfer.with_keys((shared, each))
    return devices.over_runs(lambda own: piece(*reading.arguments, *shared, *own), each, vectorized)


def _start(search: Search, key: Array, run: Array) -> tuple[Genomes, Any]:
    return (state := search.sample(key, run)).asked.genomes, state


def _vary(search: Search, state: Any) -> tuple[Genomes, Any]:
    return (state := search.ga.vary(state)).asked.genomes, state


def _tell(search: Search, before: Any, asked: Any, evaluation: Evaluation) -> Told:
    state = search.ga.admit(asked, evaluation)
    if before is not None:
        state = when(jnp.asarray(search.stopped(before)), lambda _: before, state)
    return _told(search, state)


def _told(search: Search, state: Any) -> Told:
    return Told(state, search.row(state), search.standing(state))
