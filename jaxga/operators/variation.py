"""Variation makes children from a population. `Breed` is the classic way: select, cross, mutate."""

from abc import ABC, abstractmethod
from typing import Any, ClassVar

from jax import Array

from jaxga.base import random, rows
from jaxga.base.fusion import materialize, stored
from jaxga.members.population import Children, Population
from jaxga.operators.crossover import Uniform
from jaxga.operators.mutation import Reset
from jaxga.operators.operator import (
    Operator,
    checked_indices,
    in_role,
    made_valid,
    out_of_range,
    produce,
)
from jaxga.operators.selection import Tournament
from jaxga.spaces import Space


class Variation(Operator, ABC):
    """Makes children, and may keep a memory between generations, as an optax optimiser does."""

    role = "variation"
    # Whether it needs each child to contest its parent's place.
    keeps_places: ClassVar[bool] = False
    # Whether it closes in on the best value, which is of no use for a front or an archive.
    seeks_one_optimum: ClassVar[bool] = False

    @abstractmethod
    def __call__(
        self, key: Array, space: Space, population: Population, memory: Any, count: int
    ) -> Children:
        """Return `count` children."""

    def extras(self, space: Space, count: int) -> Any:
        """Return what each member of the first population carries besides its genome."""
        return None

    def init(self, space: Space, population: Population) -> Any:
        """Return the memory for the first population."""
        return None

    def update(
        self,
        space: Space,
        memory: Any,
        parents: Population,
        children: Population,
        survivors: Population,
    ) -> Any:
        """Return the memory after a generation."""
        return memory

    def restarted(self, space: Space, memory: Any, population: Population, best: Population) -> Any:
        """Return the memory for the first population after a restart. `best` is the best ever."""
        return self.init(space, population)

    def report(self, memory: Any) -> dict[str, Array]:
        """Return scalars to show in each step's info and in the history."""
        return {}

    def favourites(self, population: Population) -> Population | None:
        """Return members that are the answer under noise, unless another is clearly better."""
        return None

    def shortlist(self, memory: Any, population: Population) -> list[Population]:
        """Return the population, then any members kept aside, as candidates for the answer."""
        return [population]


class Stage(Operator):
    """A stage that the engine adds to each generation of another variation."""

    role = "variation"
    variation: "Variation | Stage"

    def __post_init__(self) -> None:
        checked_variation(type(self).__name__, self.variation)


def checked_variation(owner: str, variation: Any) -> None:
    if not isinstance(variation, Variation | Stage):
        raise TypeError(
            f"{owner}: variation must be a Variation, such as jaxga.Breed(); got {variation!r}"
        )


def checked_variations(owner: str, given: Any) -> tuple[Variation, ...]:
    listed = tuple(given) if isinstance(given, list | tuple) else ()
    if not (listed and all(isinstance(variation, Variation) for variation in listed)):
        raise TypeError(
            f"{owner}: variations must be a list such as [CMA(), Differential()], "
            f"with any Restart around it; got {given!r}"
        )
    return listed


def view_of(members: Population, index: int) -> Population:
    """Return members that carry extras for several variations as one of those sees them."""
    return members.replace(extras=members.extras[index])


def checked_children(
    variation: Variation, key: Array, space: Space, population: Population, memory: Any, count: int
) -> Children:
    """Return a variation's children, inside the space and with any stray parents counted."""
    children = variation(key, space, population, memory, count)
    genomes = materialize(made_valid(variation, space, children.genomes, population.genomes))
    if variation.trusted:
        return children.replace(genomes=genomes)
    parent = checked_indices("variation", children.parent, count)
    strays = out_of_range(variation, parent, len(population))
    return children.replace(genomes=genomes, parent=parent, out_of_range=strays)


class Breed(Variation, trusted=True):
    """Select parents, cross them, and mutate the result.

    Attributes:
        selection: An operator of `jaxga.selection`, or a function.
        crossover: One of `jaxga.crossover`, a function, or `None` to copy the parent.
        mutation: One of `jaxga.mutation`, a function, or `None`.
    """

    selection: Any = Tournament()
    crossover: Any = Uniform()
    mutation: Any = Reset()

    def __post_init__(self) -> None:
        self._settle(selection=in_role("selection", self.selection))
        if self.crossover is not None:
            self._settle(crossover=in_role("crossover", self.crossover))
        if self.mutation is not None:
            self._settle(mutation=in_role("mutation", self.mutation))

    def __call__(
        self, key: Array, space: Space, population: Population, memory: Any, count: int
    ) -> Children:
        select_key, cross_key, mutate_key = random.split(key, 3)
        needed = count if self.crossover is None else 2 * count
        chosen = self._select(select_key, population, needed)
        parent = chosen[:count]
        genomes = rows.gather(population.genomes, parent)
        if self.crossover is not None:
            mates = rows.gather(population.genomes, chosen[count:])
            genomes = produce("crossover", self.crossover, cross_key, space, genomes, mates)
        if self.mutation is not None:
            genomes = produce("mutation", self.mutation, mutate_key, space, genomes)
        strays = out_of_range(self.selection, chosen, len(population))
        return Children(genomes, parent, rows.take(population.extras, parent), out_of_range=strays)

    @stored
    def _select(self, key: Array, population: Population, count: int) -> Array:
        return checked_indices("selection", self.selection(key, population.scores, count), count)
