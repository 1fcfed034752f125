"""The host loop: advance runs chunk by chunk, and turn where they stand into a `Result`."""

import time
from collections.abc import Iterator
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

# Long enough to hide the host's overhead, short enough for the bar and for Ctrl-C.
_CHUNK_SECONDS = 0.25
_WORK_PER_OVERHEAD = 8  # huge states take long to move, and get longer chunks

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
    began = time.perf_counter()
    progress = progress or Progress(runs.start(), Recorder())
    started = time.perf_counter()
    progress = _moved(runs, progress, max(progress.generation, 0), began)
    chunk_seconds = transfer.agreed(_WORK_PER_OVERHEAD * (time.perf_counter() - started))
    yield progress

    pace = 0.0  # generations a second, at first judged by the evaluations of the start
    if progress.generation == 0:
        first, second = runs.search.evaluations_by(np.arange(2))
        pace = first / (second - first) / max(progress.seconds, 1e-6)
    while progress.stop_reason(budget) is None:
        seconds = min(max(chunk_seconds, _CHUNK_SECONDS), budget.seconds - progress.seconds)
        chunk = int(np.clip(pace * seconds, 1, runs.longest_chunk))
        stop = min(progress.generation + chunk, budget.generations)
        if progress.standing is not None:  # runs may end anywhere in it, and keep a full history
            stop = min(stop, last_at_stride(progress.generation + 1))
        chunk, before = stop - progress.generation, progress.seconds
        progress = _moved(runs, progress, stop, time.perf_counter())
        pace = chunk / max(progress.seconds - before, 1e-6)
        yield progress


def _moved(runs: DrivenRuns, progress: Progress, stop: int, began: float) -> Progress:
    due = progress.recorder.due(stop)
    gaps = np.diff(due, prepend=max(progress.generation, 0))
    states, columns, standing = runs.advance(progress.states, gaps)
    recorder = progress.recorder
    if stop > progress.generation:
        recorder = recorder.extended(due, columns)
    if standing is not None and standing.stopped.all():
        recorder = recorder.until(runs.search.generation_within(standing.evaluations.exact().max()))
    seconds = progress.seconds + transfer.agreed(time.perf_counter() - began)
    return Progress(states, recorder, seconds, standing)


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
    return Result(
        **fields,
        generations=last,
        stop_reason=np.where(
            np.isnan(fields["value"]) & (reason != "interrupted"), "failed", reasons
        ),
        history=History(counts | first | columns),
        maximize=maximize,
    )
