"""Taking the algorithms of one call to their ends in turn, with a bar, a checkpoint and Ctrl-C."""

import warnings
from collections.abc import Callable, Hashable, Mapping

from tqdm import tqdm

from jaxga.analysis.result import Result
from jaxga.base import functions, transfer
from jaxga.engine.budget import Budget
from jaxga.running.checkpoint import Checkpoint
from jaxga.running.loop import Progress, drive
from jaxga.running.recorder import MOST_ROWS
from jaxga.running.runs import Runs

Callback = Callable[[Result], object]
_SECONDS_BEFORE_BAR = 2.0


def run_all(
    work: Mapping[Hashable, tuple[Runs, Budget]],
    checkpoint: Checkpoint | None,
    callback: Callback | None,
    shown: bool,
) -> dict[Hashable, Result]:
    """Return a result for each algorithm or, after Ctrl-C, for each that has started."""
    results: dict[Hashable, Result] = {}
    latest: dict[Hashable, Progress] = {}

    def close(name: Hashable, cause: str) -> None:
        (runs, budget), progress = work[name], latest[name]
        if checkpoint:
            checkpoint.offer(name, progress, last=True)
        results[name] = progress.result(runs, progress.stop_reason(budget) or cause)
        del latest[name]

    def run(name: Hashable, runs: Runs, budget: Budget) -> None:
        done = 0
        for progress in drive(runs, budget, checkpoint.resume(name) if checkpoint else None):
            if not (done or functions.is_trusted(runs.search.ga)):
                progress.result(runs, "running")  # which raises if an own operator is at fault
            latest[name] = progress
            before, done = done, runs.search.evaluations_by(progress.generation)
            bar.update(runs.count * int(done - before))
            if checkpoint:
                checkpoint.offer(name, progress)
            if callback:
                so_far = progress.result(runs, progress.stop_reason(budget) or "running")
                if transfer.agreed(bool(callback(so_far))):
                    return

    for runs, budget in work.values():  # all of them, so that a refusal comes before any work
        certain = budget.stop_reason and not runs.search.goal
        runs.prepare(min(budget.generations + 1, MOST_ROWS) if certain else 1)
    ends = [(runs, budget.generations) for runs, budget in work.values() if budget.stop_reason]
    total = sum(runs.count * int(runs.search.evaluations_by(last)) for runs, last in ends)
    bar = tqdm(
        total=total if len(ends) == len(work) else None,
        unit=" evaluations",
        unit_scale=True,
        delay=_SECONDS_BEFORE_BAR,
        leave=False,
        disable=not shown,
    )
    try:
        with bar:
            for name in work:
                run(name, *work[name])
                close(name, "callback")
    except KeyboardInterrupt:
        # Other processes would not take part in gathering the result.
        if not (results or latest) or transfer.process_count() > 1:
            raise
        for name in list(latest):
            close(name, "interrupted")
        left = ", ".join(repr(name) for name in work if name not in results)
        message = "interrupted: this is the result so far" + f", without {left}" * bool(left)
        warnings.warn(message, RuntimeWarning, stacklevel=3)
    return results
