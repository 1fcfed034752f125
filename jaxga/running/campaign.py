"""Taking the algorithms of one call to their ends in turn, with a bar, a checkpoint and Ctrl-C."""

import warnings
from collections.abc import Hashable, Mapping
from typing import Any

from tqdm import tqdm

from jaxga.analysis.result import Result
from jaxga.running import transfer
from jaxga.running.budget import Budget
from jaxga.running.checkpoints.checkpoint import Checkpoint
from jaxga.running.driver import Progress, conclude, drive
from jaxga.running.runs import DrivenRuns

_SECONDS_BEFORE_BAR = 2.0


def run_all(
    work: Mapping[Hashable, tuple[DrivenRuns, Budget]], checkpoint: Checkpoint | None, shown: bool
) -> dict[Hashable, Result]:
    """Return a result for each algorithm or, after Ctrl-C, for each that has started."""
    results: dict[Hashable, Result] = {}
    latest: dict[Hashable, Progress] = {}

    def close(name: Hashable) -> None:
        (runs, budget), progress = work[name], latest[name]
        if checkpoint:
            checkpoint.offer(name, progress, last=True)
        reason = progress.stop_reason(budget) or "interrupted"
        results[name] = conclude(runs.search, runs.finish(progress.states), progress, reason)
        del latest[name]

    def run(name: Hashable, runs: DrivenRuns, budget: Budget) -> None:
        done = 0
        for progress in drive(runs, budget, checkpoint.resume(name) if checkpoint else None):
            latest[name] = progress
            before, done = done, runs.search.evaluations_by(progress.generation)
            bar.update(runs.count * int(done - before))
            if checkpoint:
                checkpoint.offer(name, progress)

    for runs, _ in work.values():  # all of them, so that a refusal comes before any work
        runs.prepare()
    try:
        with _bar(work, shown) as bar:
            for name in work:
                run(name, *work[name])
                close(name)
    except KeyboardInterrupt:
        # Other processes would not take part in gathering the result.
        if not (results or latest) or transfer.process_count() > 1:
            raise
        for name in list(latest):
            close(name)
        left = ", ".join(repr(name) for name in work if name not in results)
        message = "interrupted: this is the result so far" + f", without {left}" * bool(left)
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return results


def _bar(work: Mapping[Hashable, tuple[DrivenRuns, Budget]], shown: bool) -> "tqdm[Any]":
    total = None
    if all(budget.stop_reason for _, budget in work.values()):
        total = sum(r.count * int(r.search.evaluations_by(b.generations)) for r, b in work.values())
    return tqdm(
        total=total,
        unit=" evaluations",
        unit_scale=True,
        delay=_SECONDS_BEFORE_BAR,
        leave=False,
        disable=not shown,
    )
