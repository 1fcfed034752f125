"""Variation makes children from a population. `Breed` is the classic way: select, cross, mutate."""

from abc import ABC, abstractmethod
from typing import Any

from jax import Array

from jaxga.base import random, rows
from jaxga.base.fusion import materialize
from jaxga.operators.crossover import Uniform
from jaxga.operators.mutation import Reset
from jaxga.operators.operator import Operator, checked_indices, in_role, produce
from jaxga.operators.selection import Tournament
from jaxga.population import Children, Population
from jaxga.spaces import Space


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
