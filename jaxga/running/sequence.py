"""Taking the algorithms of one call to their ends in turn, with a bar, a checkpoint and Ctrl-C."""

import contextlib
import itertools
import warnings
from collections.abc import Callable, Hashable, Mapping
from functools import partial
from typing import Any

from tqdm import tqdm

from jaxga.analysis.report import Report
from jaxga.analysis.study import Study
from jaxga.base import functions, transfer
from jaxga.engine.budget import Budget
from jaxga.objectives import trials
from jaxga.running.checkpoint import Checkpoint
from jaxga.running.external import ExternalRuns
from jaxga.running.loop import ChunkedRuns
from jaxga.running.progress import Progress
from jaxga.running.recorder import MOST_ROWS

Callback = Callable[[Any], object]
Work = tuple[ChunkedRuns | ExternalRuns, Budget]
_SECONDS_BEFORE_BAR = 2.0


def run_all(
    work: Mapping[Hashable, Work],
    checkpoint: Checkpoint | None,
    callback: Callback | None,
    shown: bool,
) -> dict[Hashable, Report]:
    """Return a result for each algorithm or, after Ctrl-C, for each that has started."""
    every = [runs for runs, _ in work.values()]
    every[0].begin_compiling()
    # All of them, so that a refusal comes before any work. One compiles while the next is traced.
    for (runs, budget), following in itertools.zip_longest(work.values(), every[1:]):
        if following:
            following.begin_compiling()
        certain = budget.stop_reason and not runs.search.goal
        runs.prepare(min(budget.generations + 1, MOST_ROWS) if certain else 1)
    sequence = _Sequence(work, checkpoint, callback, shown)
    try:
        with sequence.bar:
            for name in work:
                sequence.run(name)
    except BaseException as error:
        if transfer.process_count() > 1:  # the others would not take part in gathering the result
            raise
        if not isinstance(error, KeyboardInterrupt):
            with contextlib.suppress(Exception):  # the device may be what has failed
                sequence.close("error")
            if sequence.results:
                vars(error)["result"] = Study(sequence.results)
                error.add_note("What the search had found is in this error's `result`.")
            raise
        sequence.close("interrupted")
        if not sequence.results:
            raise
        left = ", ".join(repr(name) for name in work if name not in sequence.results)
        message = "interrupted: this is the result so far" + f", without {left}" * bool(left)
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return sequence.results


class _Sequence:
    def __init__(
        self,
        work: Mapping[Hashable, Work],
        checkpoint: Checkpoint | None,
        callback: Callback | None,
        shown: bool,
    ) -> None:
        self._work, self._checkpoint, self._callback = work, checkpoint, callback
        self.results: dict[Hashable, Report] = {}
        self._latest: tuple[Hashable, Progress] | None = None
        totals = [
            runs.count * (int(runs.search.evaluations_by(budget.generations)) + budget.spare)
            for runs, budget in work.values()
            if budget.stop_reason
        ]
        self.bar = tqdm(
            total=sum(totals) if len(totals) == len(work) else None,
            unit=" evaluations",
            unit_scale=True,
            delay=_SECONDS_BEFORE_BAR,
            leave=False,
            disable=not shown,
        )

    def run(self, name: Hashable) -> None:
        (runs, budget), file, earlier = self._work[name], self._checkpoint, self.bar.n
        if isinstance(runs, ExternalRuns):
            runs.report = partial(self._report, name)
        checked = functions.is_trusted(runs.search.ga)
        for progress in runs.drive(budget, file.resume(name) if file else Progress()):
            if not checked:
                checked = bool(runs.result(progress, "running"))  # raises for a faulty own operator
            self._latest = name, progress
            made = runs.count * int(runs.search.evaluations_by(progress.generation))
            self.bar.update(max(earlier + made - self.bar.n, 0))
            if file:
                file.offer(name, progress)
            if self._callback:
                so_far = runs.result(progress, progress.stop_reason(budget) or "running")
                if transfer.agreed(bool(self._callback(so_far))):
                    break
        if isinstance(runs, ExternalRuns):
            runs.measure(progress)
        self.close(progress.stop_reason(budget) or "callback")

    def close(self, reason: str) -> None:
        """Save the algorithm that is under way, and keep its result."""
        if self._latest is None:
            return
        name, progress = self._latest
        if self._checkpoint:
            self._checkpoint.offer(name, progress, last=True)
        if not (runs := self._work[name][0]).is_empty(progress):
            self.results[name] = runs.result(progress, reason)
        self._latest = None

    def _report(self, name: Hashable, progress: Progress, ended: trials.Columns) -> None:
        self._latest = name, progress
        if self._checkpoint:
            self._checkpoint.note(name, progress, ended)
        self.bar.update(trials.count(ended))
