"""jaxga as a solver: each trial is one run of an `AskTell`."""

from collections.abc import Callable, Sequence
from typing import Any

import jaxga
from benchmarks.quality.suites import Trial


def solve(preset: Callable[..., jaxga.GA], trials: Sequence[Trial]) -> Any:
    first = trials[0]
    space = jaxga.Bits(first.genes) if first.binary else jaxga.Real(*first.bounds)
    ga = (
        preset(space, evaluations=first.budget)
        if preset is jaxga.presets.default
        else preset(space)
    )
    loop = jaxga.AskTell(ga, key=first.seed, runs=len(trials))
    while first.spent + ga.offspring <= first.budget:
        loop.tell([trial.costs(batch) for trial, batch in zip(trials, loop.ask(), strict=True)])
    return loop.result().population
