"""The host loop: advance a batch chunk by chunk, and turn its end into a `Result`."""

import time
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from jaxga.analysis.history import History
from jaxga.analysis.result import Result
from jaxga.running.budget import Budget, evaluations_by
from jaxga.running.recorder import Columns, Recorder
from jaxga.running.search import Search

# Long enough to hide the host's overhead, short enough for the bar and for Ctrl-C.
_CHUNK_SECONDS = 0.25
_LONGEST_CHUNK = 2**30

_SIGNED_FIELDS = ("value", "values", "online", "offline")
_SIGNED_COLUMNS = ("best", "mean")


class Runs(Protocol):
    """All runs of one algorithm, whether their objective is compiled or on the host."""

    search: Search

    def start(self) -> None:
        """Evaluate the first populations."""

    def advance(self, gaps: np.ndarray) -> Columns:
        """Run so many generations for each entry of `gaps`, and return a row after each."""

    def finish(self) -> dict[str, Any]:
        """Return the fields of a `Result` that come from the last states."""


def drive(batch: Runs, budget: Budget, report: Callable[[int], object]) -> Recorder:
    """Run to the end of the budget, calling `report` with each chunk's evaluations for one run."""
    search, began = batch.search, time.perf_counter()
    batch.start()
    report(evaluations_by(search, 0))
    recorder, generation = Recorder(), 0
    chunk = search.ga.population_size / search.ga.offspring  # as many evaluations as the start
    while True:
        elapsed, began = time.perf_counter() - began, time.perf_counter()
        chunk = int(np.clip(chunk * _CHUNK_SECONDS / max(elapsed, 1e-6), 1, _LONGEST_CHUNK))
        chunk = min(chunk, budget.generations - generation)
        due = recorder.due(generation + chunk)
        recorder.extend(due, batch.advance(np.diff(due, prepend=generation)))
        report(evaluations_by(search, generation + chunk) - evaluations_by(search, generation))
        generation += chunk
        if generation == budget.generations:
            return recorder


def conclude(
    search: Search, fields: dict[str, Any], recorder: Recorder, stop_reason: str
) -> Result:
    """Return the result of all runs, in the caller's sign and form."""
    fields, columns, maximize = dict(fields), dict(recorder.columns), search.task.sign < 0
    if maximize:
        fields |= {name: 0 - fields[name] for name in _SIGNED_FIELDS}
        columns |= {name: 0 - columns[name] for name in _SIGNED_COLUMNS}
    fields |= {name: fields[name].exact() for name in ("evaluations", "failed", "unrepaired")}
    runs = len(fields["value"])
    generations = np.tile(recorder.generations, (runs, 1))
    counts = {"generation": generations, "evaluations": evaluations_by(search, generations)}
    first = {name: columns[name] for name in (*_SIGNED_COLUMNS, "diversity")}
    return Result(
        **fields,
        generations=generations[:, -1],
        stop_reason=np.where(np.isnan(fields["value"]), "failed", stop_reason),
        history=History(counts | first | columns),
        maximize=maximize,
    )
