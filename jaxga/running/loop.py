"""The host's loop for compiled runs: it advances them chunk by chunk, up to their first stop."""

import time
from abc import abstractmethod
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from jaxga.base import transfer
from jaxga.engine.budget import Budget
from jaxga.running.progress import Progress
from jaxga.running.recorder import last_at_stride
from jaxga.running.runs import Advanced, Runs


class ChunkedRuns(Runs):
    first_chunk, longest_chunk = 32, 2**30  # in generations
    chunk_seconds = 0.25  # long enough to hide the host's overhead, short enough for Ctrl-C

    def drive(self, budget: Budget, progress: Progress) -> Iterator[Progress]:
        """Run from `progress` to a stop. Yield after each chunk."""

        def fitting(pace: float, spent: float) -> int:
            """Return the generations of a chunk, given how many a second are to be expected."""
            wanted = pace * min(self.chunk_seconds, budget.seconds - spent)
            return int(min(max(wanted, 1), self.longest_chunk))

        chunk = 0  # runs that are resumed may have stopped already
        if progress.states is None:
            states, seconds = _timed(self.start)
            if self.widened_for(states):
                states, seconds = _timed(self.start)
            progress = Progress(states, seconds=seconds)
            chunk = min(fitting(self.first_pace(seconds), seconds), self.first_chunk)
            del states
        while True:
            done = max(progress.generation, 0)
            stop = min(done + chunk, budget.generations)
            if progress.standing is not None:  # a run may end anywhere, and keeps a full history
                stop = min(stop, last_at_stride(done + 1))
            progress, seconds = self._moved(progress, stop)
            yield progress
            if progress.stop_reason(budget):
                return
            chunk = fitting((stop - done) / seconds, progress.seconds)

    @abstractmethod
    def start(self) -> Any:
        """Return the states with their first populations evaluated."""

    @abstractmethod
    def first_pace(self, seconds: float) -> float:
        """Return the generations a second to expect, if the first populations took so long."""

    @abstractmethod
    def widened_for(self, states: Any) -> bool:
        """Move to 64 bits if the first populations show that 32 are too few, and say whether."""

    @abstractmethod
    def advance(self, states: Any, gaps: np.ndarray) -> Advanced:
        """Run so many generations for each entry of `gaps`, and record a row after each."""

    def _moved(self, progress: Progress, stop: int) -> tuple[Progress, float]:
        recorder, due = progress.recorder, progress.recorder.due(stop)
        gaps = np.diff(due, prepend=max(progress.generation, 0))
        (states, columns, standing), seconds = _timed(self.advance, progress.states, gaps)
        if stop > progress.generation:
            recorder = recorder.extended(due, columns)
        if standing is not None and standing.stopped.all():
            last = self.search.generation_within(standing.evaluations.exact().max())
            recorder = recorder.until(last)
        return Progress(states, recorder, progress.seconds + seconds, standing), seconds


def _timed(function: Callable[..., Any], *arguments: Any) -> tuple[Any, float]:
    began = time.perf_counter()
    return function(*arguments), max(transfer.agreed(time.perf_counter() - began), 1e-6)
