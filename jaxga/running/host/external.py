"""Runs of an `External` objective."""

import traceback
import warnings
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxga.analysis.candidates import solutions_of
from jaxga.base import rows
from jaxga.running import transfer
from jaxga.running.goal import Standing
from jaxga.running.host.evaluator import Evaluator, Outcome
from jaxga.running.host.loop import HostRuns, Told, in_float64
from jaxga.running.recorder import Columns
from jaxga.running.runs import DrivenRuns
from jaxga.running.search import Search
from jaxga.spaces import Genomes


class ExternalRuns(HostRuns, DrivenRuns):
    """All runs of one algorithm, with each generation of all of them evaluated together."""

    kind = "External"
    first_chunk, longest_chunk = 0, 1  # evaluations may be dear, so Ctrl-C loses few of them

    def __init__(self, search: Search, key: Array, count: int, evaluator: Evaluator) -> None:
        super().__init__(search, key, count, evaluator.constraints)
        self._evaluator = evaluator
        if transfer.process_count() > 1:
            raise ValueError(
                "under jax.distributed, every process would evaluate an External objective on its "
                "own. Search from one process, and give External an executor"
            )

    def prepare(self) -> None:
        told = None
        for size in (self.search.ga.population_size, self.search.ga.offspring):
            zeros = np.zeros((self.count, size))
            told = self.tell(told, self.ask(told)[1], zeros, zeros if self.constraints else None)

    def start(self) -> Told:
        return self._generation(None)

    def advance(self, states: Told, gaps: np.ndarray) -> tuple[Told, Columns, Standing | None]:
        told = self._generation(states) if gaps.item() else states
        return told, told.row, told.standing

    def witnesses(self, gathered: Any) -> tuple[Genomes, np.ndarray]:
        with in_float64():
            return transfer.fetch(_best_and_worst(rows.take(gathered, 0)))

    def outcomes(self, genomes: Genomes) -> np.ndarray:
        space = self.search.ga.space
        with in_float64():
            solutions = solutions_of(space, rows.take(genomes, None))
        outcomes = self._evaluator(space, solutions, afresh=True)
        for outcome in outcomes[0]:
            if outcome.error:  # a broken objective must not pass for another one
                raise outcome.error
        return _table(outcomes)[0] * [self.search.task.sign, 1]

    def _generation(self, told: Told | None) -> Told:
        solutions, asked = self.ask(told)
        going = np.s_[:] if not (told and told.standing) else told.standing.stopped == 0
        outcomes = self._evaluator(self.search.ga.space, rows.take(solutions, going))
        errors = [outcome.error for run in outcomes for outcome in run if outcome.error]
        if told is None and len(errors) == sum(map(len, outcomes)):
            raise errors[0]
        if errors and self.error is None:
            self.error = "".join(traceback.format_exception(errors[0]))
            warnings.warn(
                f"an evaluation raised, and counts as failed; so will any others\n{self.error}",
                RuntimeWarning,
                stacklevel=1,
            )
        table = np.zeros((self.count, len(outcomes[0]), 2))
        table[going] = _table(outcomes)
        return self.tell(told, asked, table[..., 0], table[..., 1] if self.constraints else None)


def _table(outcomes: list[list[Outcome]]) -> np.ndarray:
    return np.array([[(o.value, o.violation) for o in run] for run in outcomes], float)


@jax.jit
def _best_and_worst(state: Any) -> tuple[Genomes, Array]:
    """Return two members whose outcomes are known: evaluating any others could be dear."""
    population, record = state.evaluated()
    known = record.best.join(population)
    worst = jnp.argmax(jnp.where(known.scores.failed, -jnp.inf, known.values))
    chosen = record.best.join(known.take(worst[None]))
    return chosen.genomes, chosen.scores.table
