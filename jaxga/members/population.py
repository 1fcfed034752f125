"""Members of a population, with everything that travels with them."""

from typing import Any, Self

import jax.numpy as jnp
from jax import Array

from jaxga.base import rows
from jaxga.base.pytree import Pytree
from jaxga.members.scores import Scores
from jaxga.spaces import Genomes


class Children(Pytree):
    """New genomes that wait for their values.

    Attributes:
        genomes: One row for each child.
        parent: The index of each child's first parent in the population it came from.
        extras: Any pytree with a row for each child, such as a step size.
        retired: For each member of that population, whether survival should count it as the worst.
        unrepaired: How many of them uniqueness could not move far enough; the engine sets it.
    """

    genomes: Genomes
    parent: Array
    extras: Any = None
    retired: Array | None = None
    unrepaired: Array | None = None

    def __len__(self) -> int:
        return len(self.parent)

    def scored(self, scores: Scores) -> "Population":
        return Population(self.genomes, scores, self.parent, self.extras)


class Population(Pytree):
    """Evaluated members: `Children` with their `scores`."""

    genomes: Genomes
    scores: Scores
    parent: Array
    extras: Any = None

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def values(self) -> Array:
        return self.scores.values

    def take(self, indices: Array) -> Self:
        """Return the members at `indices`."""
        return rows.take(self, indices)

    def without(self, dropped: Array) -> Self:
        """Return these members as if the `dropped` ones had failed."""
        values = jnp.where(dropped, jnp.nan, self.values)
        return self.replace(scores=self.scores.replace(values=values))

    def join(self, other: Self) -> Self:
        """Return these members followed by the others."""
        return rows.join(self, other)
