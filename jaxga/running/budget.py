"""How long a run lasts."""

from dataclasses import dataclass
from typing import Any, Self

from jaxga.base import checks
from jaxga.ga import GA

DEFAULT_EVALUATIONS = 100_000


@dataclass(frozen=True)
class Budget:
    """The last generation of a run, and the name of the stop that makes it the last."""

    generations: int
    stop_reason: str

    @classmethod
    def of(cls, ga: GA, evaluations: Any, generations: Any) -> Self:
        """Return the first of the given stops that `ga` meets."""
        if evaluations is None and generations is None:
            evaluations = DEFAULT_EVALUATIONS
        stops = []
        if generations is not None:
            stops.append(cls(checks.whole("generations", generations, 0), "generations"))
        if evaluations is not None:
            spare = checks.whole("evaluations", evaluations, 1) - ga.population_size
            if spare < 0:
                raise ValueError(
                    f"evaluations must cover the first population of {ga.population_size}; "
                    f"got {evaluations}"
                )
            stops.append(cls(spare // ga.offspring, "evaluations"))
        return min(stops, key=lambda stop: stop.generations)


def evaluations_by(ga: GA, generation: Any) -> Any:
    """Return the evaluations that a run has made by the end of a generation, or of several."""
    return ga.population_size + generation * ga.offspring
