"""The stops that all runs share: `evaluations`, `generations` and `seconds`."""

import math
from dataclasses import dataclass
from typing import Any, Self

from jaxga.base import checks
from jaxga.engine.search import Search

_DEFAULT_EVALUATIONS = 100_000
_ENDLESS = 2**62


def expected(evaluations: Any, *other_stops: Any) -> Any:
    """Return the evaluations that a call is going to make, if its stops tell."""
    alone = evaluations is None and all(stop is None for stop in other_stops)
    return _DEFAULT_EVALUATIONS if alone else evaluations


@dataclass(frozen=True)
class Budget:
    """Where the runs of an algorithm end, unless their goal stops them first.

    Attributes:
        generations: The last whole generation, or -1 if the first population is not covered.
        stop_reason: The name of the stop that makes it the last, or `None` if none does.
        seconds: The time that they may take.
        spare: The evaluations of the next generation that a Python objective is still to make.
    """

    generations: int
    stop_reason: str | None
    seconds: float
    spare: int = 0

    @classmethod
    def of(
        cls, search: Search, evaluations: Any, generations: Any, seconds: Any, patience: Any
    ) -> Self:
        """Return the first of the given stops that the search meets."""
        # A target may be out of reach, and each epoch of a moving objective renews the patience.
        ends = seconds is not None or (patience is not None and search.task.every is None)
        if evaluations is None and generations is None and not ends:
            evaluations = _DEFAULT_EVALUATIONS
        stops: dict[str | None, int] = {}
        if generations is not None:
            stops["generations"] = checks.whole("generations", generations, 0)
        if evaluations is not None:
            allowed, first = checks.whole("evaluations", evaluations, 1), search.ga.population_size
            if allowed < first and search.task.function:
                raise ValueError(
                    f"evaluations must cover the first population of {first}; got {allowed}. "
                    "For a smaller one, give a preset population_size="
                )
            stops["evaluations"] = search.generation_within(min(allowed, _ENDLESS))
        stops[None] = _ENDLESS
        reason = min(stops, key=stops.__getitem__)
        time = math.inf if seconds is None else checks.positive("seconds", seconds)
        exact = reason == "evaluations" and not search.task.function and allowed < _ENDLESS
        spare = allowed - search.evaluations_by(stops[reason]) if exact else 0
        return cls(stops[reason], reason, time, int(spare))
