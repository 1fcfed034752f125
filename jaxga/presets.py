"""Ready-made GAs. Each is a few lines that choose operators: copy one to make your own."""

from typing import Any

from jaxga.ga import GA
from jaxga.operators import crossover, mutation, selection, survival
from jaxga.operators.adaptive import Adaptive
from jaxga.operators.variation import Breed
from jaxga.spaces import Space


def default(space: Space, *, population_size: int = 100) -> GA:
    """What `minimize` runs when it is given a space: Deb's real-coded GA, keeping the best."""
    breed = Breed(selection.Tournament(2), crossover.SBX(rate=0.9), mutation.Polynomial())
    return GA(space, population_size, population_size, breed, survival.Best())


def traditional(
    space: Space,
    *,
    population_size: int = 100,
    tournament_size: int = 2,
    crossover_rate: Any = 0.8,
    mutation_rate: Any = 0.01,
) -> GA:
    """The fixed-rate control of Mc Ginley's paper: generational, with one elite."""
    breed = Breed(
        selection.Tournament(tournament_size),
        crossover.Uniform(crossover_rate),
        mutation.Reset(mutation_rate),
    )
    return GA(space, population_size, variation=breed)


def adaptive(space: Space, *, population_size: int = 100, **settings: Any) -> GA:
    """Mc Ginley's adaptive GA: generational, with one elite. `settings` go to `jaxga.Adaptive`."""
    return GA(space, population_size, variation=Adaptive(**settings))
