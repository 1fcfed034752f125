"""How long a run lasts."""

import bisect
from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from jaxga.base import checks
from jaxga.running.search import Search

DEFAULT_EVALUATIONS = 100_000


@dataclass(frozen=True)
class Budget:
    """The last generation of a run, and the name of the stop that makes it the last."""

    generations: int
    stop_reason: str

    @classmethod
    def of(cls, search: Search, evaluations: Any, generations: Any) -> Self:
        """Return the first of the given stops that the search meets."""
        if evaluations is None and generations is None:
            evaluations = DEFAULT_EVALUATIONS
        stops = []
        if generations is not None:
            stops.append(cls(checks.whole("generations", generations, 0), "generations"))
        if evaluations is not None:
            allowed, first = checks.whole("evaluations", evaluations, 1), search.ga.population_size
            if allowed < first:
                raise ValueError(
                    f"evaluations must cover the first population of {first}; got {allowed}. "
                    "For a smaller one, use presets.default(space, population_size=...)"
                )
            candidates = range(allowed // search.ga.offspring + 1)
            fitting = bisect.bisect(candidates, allowed, key=lambda g: evaluations_by(search, g))
            stops.append(cls(fitting - 1, "evaluations"))
        return min(stops, key=lambda stop: stop.generations)


def evaluations_by(search: Search, generation: Any) -> Any:
    """Return the evaluations that a run has made by the end of a generation, or of several."""
    ga, every, populations = search.ga, search.task.every, 1
    if every is not None:
        # A moving objective has the population evaluated again, at most once a generation.
        before = np.maximum(generation - 1, 0)
        populations += np.minimum(before, before * ga.offspring // every)
    return populations * ga.population_size + generation * (ga.offspring + ga.variation.evaluations)
