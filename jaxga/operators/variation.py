"""Variation makes children from a population. `Breed` is the classic way: select, cross, mutate."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any

from jax import Array

from jaxga.base import random, rows
from jaxga.base.fusion import materialize
from jaxga.members.population import Children, Population
from jaxga.members.scores import Scores
from jaxga.operators.crossover import Uniform
from jaxga.operators.mutation import Reset
from jaxga.operators.operator import Operator, checked_indices, in_role, made_valid, produce
from jaxga.operators.selection import Tournament
from jaxga.spaces import Genomes, Space

# Scores genomes. On a noisy objective, each first argument gives other noise.
Evaluate = Callable[[Array, Genomes], Scores]


class Variation(Operator, ABC):
    """Makes children, and may keep a memory between generations, as an optax optimiser does."""

    role = "variation"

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

    def report(self, memory: Any) -> dict[str, Array]:
        """Return scalars to show in each step's info and in the history."""
        return {}

    def shortlist(self, memory: Any, population: Population) -> list[Population]:
        """Return the population, then any members kept aside, as candidates for the answer."""
        return [population]

    @property
    def evaluations(self) -> int:
        """How many solutions `improve` evaluates in each generation."""
        return 0

    def improve(
        self, space: Space, population: Population, children: Children, evaluate: Evaluate
    ) -> Children:
        """Return the children after a local search."""
        return children


class Wrapper(Variation):
    """Adds something to another variation, and leaves the rest to it."""

    variation: Variation

    def __post_init__(self) -> None:
        checked_variation(type(self).__name__, self.variation)

    def inner(self, memory: Any) -> Any:
        """Return the wrapped variation's part of the memory."""
        return memory

    def __call__(
        self, key: Array, space: Space, population: Population, memory: Any, count: int
    ) -> Children:
        children = self.variation(key, space, population, self.inner(memory), count)
        genomes = made_valid(self.variation, space, children.genomes, population.genomes)
        return children.replace(genomes=genomes, parent=children.parent.astype("int32"))

    def extras(self, space: Space, count: int) -> Any:
        return self.variation.extras(space, count)

    def init(self, space: Space, population: Population) -> Any:
        return self.variation.init(space, population)

    def update(
        self,
        space: Space,
        memory: Any,
        parents: Population,
        children: Population,
        survivors: Population,
    ) -> Any:
        return self.variation.update(space, memory, parents, children, survivors)

    def report(self, memory: Any) -> dict[str, Array]:
        return self.variation.report(self.inner(memory))

    def shortlist(self, memory: Any, population: Population) -> list[Population]:
        return self.variation.shortlist(self.inner(memory), population)

    @property
    def evaluations(self) -> int:
        return self.variation.evaluations

    def improve(
        self, space: Space, population: Population, children: Children, evaluate: Evaluate
    ) -> Children:
        return self.variation.improve(space, population, children, evaluate)


def checked_variation(owner: str, variation: Any) -> None:
    if not isinstance(variation, Variation):
        raise TypeError(
            f"{owner}: variation must be a Variation, such as jaxga.Breed(); got {variation!r}"
        )


class Breed(Variation):
    """Select parents, cross them, and mutate the result. Crossover or mutation may be `None`."""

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
        chosen = self.selection(select_key, population.scores, needed)
        chosen = materialize(checked_indices("selection", chosen, needed))
        parent = chosen[:count]
        genomes = materialize(rows.take(population.genomes, parent))
        if self.crossover is not None:
            mates = materialize(rows.take(population.genomes, chosen[count:]))
            genomes = produce("crossover", self.crossover, cross_key, space, genomes, mates)
        if self.mutation is not None:
            genomes = produce("mutation", self.mutation, mutate_key, space, genomes)
        return Children(genomes, parent, rows.take(population.extras, parent))
