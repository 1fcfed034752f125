"""The host loop: advance runs chunk by chunk, and turn where they stand into a `Result`."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxga.analysis.history import History
from jaxga.analysis.result import Result
from jaxga.running import transfer
from jaxga.running.budget import Budget
from jaxga.running.goal import REASONS, Standing
from jaxga.running.recorder import Recorder, last_at_stride
from jaxga.running.runs import DrivenRuns
from jaxga.running.search import Search

_SIGNED_FIELDS = ("value", "values", "online", "offline")
_SIGNED_COLUMNS = ("best", "mean")


@dataclass(frozen=True)
class Progress:
    """All runs of one algorithm between two chunks, and the seconds that they have taken."""

    states: Any
    recorder: Recorder
    seconds: float = 0
    standing: Standing | None = None

    @property
    def generation(self) -> int:
        return self.recorder.last

    def generations(self, search: Search, runs: int) -> np.ndarray:
        """Return each run's last generation."""
        if self.standing is None:
            return np.full(runs, self.generation)
        return np.array([search.generation_within(n) for n in self.standing.evaluations.exact()])

    def stop_reason(self, budget: Budget) -> str | None:
        """Return why no run can go on, if none can."""
        if self.standing is not None and self.standing.stopped.all():
            return "goal"
        if self.generation >= budget.generations:
            return budget.stop_reason
        return "seconds" if self.seconds >= budget.seconds else None


def drive(runs: DrivenRuns, budget: Budget, progress: Progress | None) -> Iterator[Progress]:
    """Run from the start, or from `progress`, to a stop. Yield after each chunk."""

    def fitting(pace: float, spent: float, most: int) -> int:
        """Return the generations of a chunk, given how many a second are to be expected."""
        return int(min(max(pace * min(runs.chunk_seconds, budget.seconds - spent), 1), most))

    chunk = 0  # runs that are resumed may have stopped already
    if progress is None:
        states, seconds = _timed(runs.start)
        progress = Progress(states, Recorder(), seconds)
        chunk = fitting(
            runs.first_pace(seconds), seconds, min(runs.first_chunk, runs.longest_chunk)
        )
        del states
    while True:
        done = max(progress.generation, 0)
        stop = min(done + chunk, budget.generations)
        if progress.standing is not None:  # runs may end anywhere in it, and keep a full history
            stop = min(stop, last_at_stride(done + 1))
        progress, seconds = _moved(runs, progress, stop)
        yield progress
        if progress.stop_reason(budget):
            return
        chunk = fitting((stop - done) / seconds, progress.seconds, runs.longest_chunk)


def _moved(runs: DrivenRuns, progress: Progress, stop: int) -> tuple[Progress, float]:
    recorder, due = progress.recorder, progress.recorder.due(stop)
    gaps = np.diff(due, prepend=max(progress.generation, 0))
    (states, columns, standing), seconds = _timed(runs.advance, progress.states, gaps)
    if stop > progress.generation:
        recorder = recorder.extended(due, columns)
    if standing is not None and standing.stopped.all():
        recorder = recorder.until(runs.search.generation_within(standing.evaluations.exact().max()))
    return Progress(states, recorder, progress.seconds + seconds, standing), seconds


def _timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    began = time.perf_counter()
    return function(*arguments), max(transfer.agreed(time.perf_counter() - began), 1e-6)


def conclude(search: Search, fields: dict[str, Any], progress: Progress, reason: str) -> Result:
    """Return the result of all runs, in the caller's sign and form."""
    recorder, maximize = progress.recorder, search.task.sign < 0
    fields, columns = dict(fields), dict(recorder.columns)
    if maximize:
        fields |= {name: 0 - fields[name] for name in _SIGNED_FIELDS}
        columns |= {name: 0 - columns[name] for name in _SIGNED_COLUMNS}
    fields |= {name: fields[name].exact() for name in ("evaluations", "failed", "unrepaired")}
    last, reasons = progress.generations(search, len(fields["value"])), np.array(reason)
    if progress.standing is not None:
        reasons = np.array([reason, *REASONS[1:]])[progress.standing.stopped]
    generations = np.minimum(recorder.generations, last[:, None])
    counts = {"generation": generations, "evaluations": search.evaluations_by(generations)}
    first = {name: columns[name] for name in (*_SIGNED_COLUMNS, "diversity")}
    failed = np.isnan(fields["value"]) & np.isnan(fields["online"]) & (reason != "interrupted")
    return Result(
        **fields,
        generations=last,
        stop_reason=np.where(failed, "failed", reasons),
        history=History(counts | first | columns),
        maximize=maximize,
    )
