"""Survival: `(key, space, parents, children) -> indices` into the parents and children, joined."""

import jax.numpy as jnp
from jax import Array

from jaxga.base import ranking
from jaxga.operators.operator import Operator
from jaxga.population import Population
from jaxga.spaces import Space


class Survival(Operator):
    """Base class of the survival operators."""

    role = "survival"


class ReplaceWorst(Survival):
    """Every child enters, however bad, in place of the worst parents. The rest are the elites."""

    def check(self, space: Space, population_size: int, offspring: int) -> None:
        if offspring > population_size:
            raise ValueError(
                f"ReplaceWorst admits every child, so offspring must be at most population_size "
                f"({population_size}); got {offspring}. survival.Best takes any number"
            )

    def __call__(
        self, key: Array, space: Space, parents: Population, children: Population
    ) -> Array:
        elites = ranking.smallest(parents.scores.order, len(parents) - len(children))
        return jnp.concatenate([elites, len(parents) + jnp.arange(len(children), dtype=jnp.int32)])


class Best(Survival):
    """The best of parents and children together (mu + lambda).

    Children win ties, so that the population can cross a plateau.
    """

    def __call__(
        self, key: Array, space: Space, parents: Population, children: Population
    ) -> Array:
        order = parents.join(children).scores.order
        return len(order) - 1 - ranking.smallest(order[::-1], len(parents))
