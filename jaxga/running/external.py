"""Runs that evaluate an `External` objective themselves, and report each trial as it ends."""

import dataclasses
import math
import time
import warnings
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

import numpy as np
from jax import Array

from jaxga.analysis.report import Report
from jaxga.base import rows
from jaxga.engine.budget import Budget
from jaxga.engine.search import Outcome, Search
from jaxga.objectives import trials
from jaxga.objectives.dispatch import Answer
from jaxga.objectives.evaluator import Evaluator
from jaxga.objectives.trials import Batch, Columns, Status
from jaxga.running.finalists import Final, Retest
from jaxga.running.progress import Progress
from jaxga.running.python import PythonRuns
from jaxga.spaces import Genomes
from jaxga.storage import fingerprint, identity, probes
from jaxga.storage.archive import Entry

_ENOUGH_ERRORS = 5  # with no value among them, to take an objective for broken


class ExternalRuns(PythonRuns):
    """`report` gets the runs as they stand, and the trials that have just ended."""

    kind = "External"
    report: Callable[[Progress, Columns], None]

    def __init__(
        self, build: Callable[[], Search], key: Array, count: int, evaluator: Evaluator
    ) -> None:
        super().__init__(build, key, count, evaluator.reader)
        self._evaluator, self._cache = evaluator, evaluator.cache(self.search.ga.space)
        self._steady: fingerprint.Fingerprint | None = None
        self._final: Final | Retest | None = None
        self._measured: Outcome | None = None

    def drive(self, budget: Budget, progress: Progress) -> Iterator[Progress]:
        """Run from `progress` to a stop. Yield after each generation, whole or not."""

        def is_over() -> bool:
            reason = progress.stop_reason(budget)
            if reason == "seconds":  # trials that are paid for take no time
                return (progress.generation + 1, 0) not in self.stored
            return reason is not None

        if is_over():
            yield progress
        while not is_over():
            yield (progress := self._generation(progress, budget))

    def measure(self, progress: Progress) -> None:
        """Find the true answer of runs that have ended, if their objective is noisy."""
        if not self._evaluator.external.noisy:
            return
        outcome, retested = self._so_far(progress)[1], partial(self._call, Search.retested)
        self._final = final = (
            Final(outcome) if outcome.elites is None else Retest(outcome, retested)
        )
        self._restored(final.batch)
        self._measured = final.outcome(
            self.search.task.sign, lambda batch, wanted: self._fill(batch, wanted, lambda: progress)
        )
        if not np.any(final.batch.columns["status"] == Status.OK):  # so that a resume tries again
            self._final = None

    def result(self, progress: Progress, reason: str) -> Report:
        repeats = [part for part in self.unfinished(progress) if part["repeat"][0]]
        progress, outcome = self._so_far(progress)
        progress = dataclasses.replace(
            progress, trials=progress.trials.extended(trials.joined(repeats))
        )
        return self._concluded(progress, self._measured or outcome, reason)

    def unfinished(self, progress: Progress) -> list[Columns]:
        parts = super().unfinished(progress)
        if not (self._final and (batch := self._final.batch).done.any()):
            return parts
        return [*(part for part in parts if part["repeat"][0] != batch.repeat), batch.finished()]

    def fingerprint(self) -> fingerprint.Fingerprint:
        """Leave out what has changed since the first call, such as a log or a generator."""
        now = fingerprint.of([self._evaluator.external.fn, *self._evaluator.constraints])
        self._steady = now if self._steady is None else fingerprint.shared(self._steady, now)
        return self._steady

    def difference(self, entry: Entry) -> str | None:
        if cause := super().difference(entry):
            return cause
        every, noisy = entry.arrays.get("trials"), self._evaluator.external.noisy
        if entry.fingerprint and entry.fingerprint.items() <= self.fingerprint().items():
            self._steady = entry.fingerprint
        else:
            if every:
                chosen = trials.take(every, probes.among_trials(every, noisy))
                genomes, table = self._genomes(chosen), self._table(chosen)
            else:  # format 1 has no trials
                genomes, table = (
                    entry.arrays["probes"]["genomes"],
                    entry.arrays["probes"]["outcomes"],
                )
            known = [(genomes, _where_feasible(table))]
            if cause := identity.of_outcomes(known, self._outcomes, noisy):
                return cause
        if every and self._cache:
            self._cache.learn(self._decoded(self._genomes(every)), trials.outcomes(every))
        return None

    def _generation(self, progress: Progress, budget: Budget) -> Progress:
        began, batch = time.perf_counter(), self.ask(progress)

        def timed(other: Progress = progress) -> Progress:
            return dataclasses.replace(
                other, seconds=progress.seconds + time.perf_counter() - began
            )

        def seconds_left() -> float:
            if progress.generation < 0 and not batch.done[:, 0].all():  # each run needs an answer
                return math.inf
            return budget.seconds - progress.seconds - (time.perf_counter() - began)

        going = (
            np.ones(self.count, bool) if not progress.standing else progress.standing.stopped == 0
        )
        size = budget.spare if progress.generation == budget.generations else batch.shape[1]
        wanted = going[:, None] & (np.arange(batch.shape[1]) < size)
        self._fill(batch, wanted, timed, seconds_left)
        if batch.done[going].all():
            return timed(self.tell(progress))
        return dataclasses.replace(timed(), spare=size if batch.done[wanted].all() else 0)

    def _fill(
        self,
        batch: Batch,
        wanted: np.ndarray,
        progress: Callable[[], Progress],
        seconds_left: Callable[[], float] = lambda: math.inf,
    ) -> None:
        """Evaluate the wanted places that wait: the first of every run, then the second."""
        places, runs = np.nonzero((wanted & ~batch.done).T)
        first_error: list[Answer] = []
        error_before = self.error

        def record(indices: np.ndarray, outcomes: Columns, error: Answer | None) -> None:
            if error:
                self.error = self.error or error.trace or None
                if batch.generation == 0 and not first_error:
                    first_error.append(error)
                else:  # its frames hold their arrays, and each other
                    error.given.__traceback__ = error.given.__context__ = None
            batch.put(index := (runs[indices], places[indices]), outcomes)
            self.report(progress(), trials.take(batch.columns, index))

        try:
            if len(runs):
                solutions = rows.take(self.decoded(batch.genomes), (runs, places))
                self._evaluator(solutions, runs, record, self._cache, seconds_left)
            if first_error and self._only_errors(batch) >= min(wanted.sum(), _ENOUGH_ERRORS):
                error = first_error[0].given
                if not error.__traceback__:
                    error.add_note(first_error[0].trace)
                raise error
        except BaseException:
            if self._only_errors(batch):  # so that the mended objective starts afresh
                self._asked, self.error = None, None
            raise
        if self.error and not error_before:
            message = "an evaluation raised, and counts as failed; so will any others"
            warnings.warn(f"{message}\n{self.error}", RuntimeWarning, stacklevel=1)

    def _only_errors(self, batch: Batch) -> int:
        """Return how many evaluations of a first population raised, if none has given a value."""
        if batch.generation or batch.repeat or "error" not in batch.columns:
            return 0
        raised = batch.columns["error"] != b""
        called = batch.done & (batch.columns["status"] != Status.SKIPPED)
        return int(raised.sum()) if raised[called].all() else 0

    def _genomes(self, columns: Columns) -> Genomes:
        return trials.genomes(columns, self.genome_shapes)

    def _decoded(self, genomes: Genomes) -> Any:
        return rows.take(self.decoded(rows.take(genomes, None)), 0)

    def _table(self, columns: Columns) -> np.ndarray:
        costs = np.min(self.search.task.sign) * columns["value"]
        return np.stack([costs, trials.violations(columns)], 1)

    def _outcomes(self, genomes: Genomes) -> np.ndarray:
        """Return a row for each genome with its cost and its violation, outside any budget."""
        table, solutions = np.zeros((rows.count(genomes), 2)), self._decoded(genomes)
        errors: dict[int, Exception] = {}

        def record(among: np.ndarray, indices: np.ndarray, outcomes: Columns, error: Any) -> None:
            table[among[indices]] = self._table(outcomes)
            errors.update(dict.fromkeys(among[indices].tolist(), error.given) if error else {})

        among = np.arange(len(table))
        for _ in range(_ENOUGH_ERRORS):  # a passing error says nothing of whose objective it is
            errors.clear()
            self._evaluator(rows.take(solutions, among), 0 * among, partial(record, among))
            among = np.array(list(errors), int)
            if not errors:
                break
        if len(errors) == len(table):
            raise errors[0]  # a broken objective must not pass for another one
        return _where_feasible(table)


def _where_feasible(table: np.ndarray) -> np.ndarray:
    """Return costs and violations, with no cost where the objective may not have been called."""
    return np.where((table[:, 1:] > 0) & [True, False], np.nan, table)
