"""The host's loop: it advances runs chunk by chunk, up to the first of their stops."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from jaxga.analysis.conclusion import conclude
from jaxga.analysis.result import Result
from jaxga.base import transfer
from jaxga.engine.budget import Budget
from jaxga.engine.goal import REASONS, Standing
from jaxga.running.recorder import Recorder, last_at_stride
from jaxga.running.runs import Runs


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

    def generations(self, runs: Runs) -> np.ndarray:
        """Return each run's last generation."""
        if self.standing is None:
            return np.full(runs.count, self.generation)
        counts, places = np.unique(self.standing.evaluations.exact(), return_inverse=True)
        return np.array([runs.search.generation_within(count) for count in counts])[places]

    def stop_reason(self, budget: Budget) -> str | None:
        """Return why no run can go on, if none can."""
        if self.standing is not None and self.standing.stopped.all():
            return "goal"
        if self.generation >= budget.generations:
            return budget.stop_reason
        return "seconds" if self.seconds >= budget.seconds else None

    def result(self, runs: Runs, reason: str) -> Result:
        """Return what the runs have found. Those that no goal has stopped end for this reason."""
        stopped = np.zeros(runs.count, int) if self.standing is None else self.standing.stopped
        reasons, last = np.array([reason, *REASONS[1:]])[stopped], self.generations(runs)
        recorded = np.minimum(self.recorder.generations, last[:, None])
        columns = {"generation": recorded, "evaluations": runs.search.evaluations_by(recorded)}
        outcome, history = runs.finish(self.states), columns | self.recorder.columns
        with runs.locally():
            return conclude(runs.search, outcome, history, reasons, runs.error)


def drive(runs: Runs, budget: Budget, progress: Progress | None) -> Iterator[Progress]:
    """Run from the start, or from `progress`, to a stop. Yield after each chunk."""

    def fitting(pace: float, spent: float) -> int:
        """Return the generations of a chunk, given how many a second are to be expected."""
        wanted = pace * min(runs.chunk_seconds, budget.seconds - spent)
        return int(min(max(wanted, 1), runs.longest_chunk))

    chunk = 0  # runs that are resumed may have stopped already
    if progress is None:
        states, seconds = _timed(runs.start)
        if runs.widened_for(states):
            states, seconds = _timed(runs.start)
        progress = Progress(states, Recorder(), seconds)
        chunk = min(fitting(runs.first_pace(seconds), seconds), runs.first_chunk)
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
        chunk = fitting((stop - done) / seconds, progress.seconds)


def _moved(runs: Runs, progress: Progress, stop: int) -> tuple[Progress, float]:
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
