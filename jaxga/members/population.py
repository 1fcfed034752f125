"""Members of a population, with everything that travels with them."""

from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array

from jaxga.base import rows
from jaxga.base.pytree import Pytree
from jaxga.members.evaluation import Evaluation
from jaxga.members.scores import Scores
from jaxga.spaces import Genomes


class Children(Pytree):
    """New genomes that wait for their values.

    Attributes:
        genomes: One row for each child.
        parent: The index of each child's first parent in the population it came from.
        extras: Any pytree with a row for each child, such as a step size.
        retired: For each member of that population, whether survival should see its place as empty.
        unrepaired: How many of them uniqueness could not move far enough; the engine sets it.
        out_of_range: How many of the indices that chose their parents were no member's.
    """

    genomes: Genomes
    parent: Array
    extras: Any = None
    retired: Array | None = None
    unrepaired: Array | None = None
    out_of_range: Array | None = None

    def __len__(self) -> int:
        return len(self.parent)

    def evaluated(self, evaluation: Evaluation) -> "Population":
        scores, carried = Scores.of(evaluation), (evaluation.features, evaluation.aux)
        return Population(self.genomes, scores, self.parent, self.extras, *carried)


class Population(Pytree):
    """Evaluated members: `Children` with their `scores`, and the rest of their `Evaluation`.

    Attributes:
        genomes: One row for each member.
        scores: Their values, in forms that operators can compare.
        parent: The index that each one's first parent had.
        extras: What the variation has them carry, such as a step size.
        features: What the objective said of their behaviour, or `None`.
        aux: Whatever else it returned, or `None`.
    """

    genomes: Genomes
    scores: Scores
    parent: Array
    extras: Any = None
    features: Array | None = None
    aux: Any = None

    def __len__(self) -> int:
        return len(self.scores)

    @property
    def values(self) -> Array:
        return self.scores.values

    @property
    def best(self) -> Self:
        """A population of the first best member by its own score, whatever its rank."""
        members = self.ranked(None)
        return members.take(members.scores.order.argmin()[None])

    def take(self, indices: Array) -> Self:
        """Return the members at `indices`."""
        return rows.take(self, indices)

    def without(self, dropped: Array) -> Self:
        """Return this population with the places of the `dropped` members empty."""
        return self.replace(scores=self.scores.without(dropped))

    def in_every_place(self) -> Self:
        """Undo `without`."""
        return self.replace(scores=self.scores.replace(occupied=None))

    def ranked(self, ranks: Array | None) -> Self:
        """Return these members with the ranks by which selection is to order them."""
        return self.replace(scores=self.scores.replace(ranks=ranks))

    def averaged(self, draws: Evaluation) -> Self:
        """Return these members with the means of evaluations that are stacked on a first axis."""
        value = draws.value.astype(float)
        valid = ~jnp.isnan(value.reshape(*value.shape[:2], -1)).any(axis=-1)

        def mean(column: Array) -> Array:
            return column.mean(axis=0, where=jnp.expand_dims(valid, range(2, column.ndim)))

        means = jax.tree.map(mean, Evaluation(value, draws.violation))
        features = self.features if draws.features is None else mean(draws.features)
        scores = Scores.of(means).replace(occupied=self.scores.occupied)
        return self.replace(scores=scores, features=features)

    def join(self, other: Self) -> Self:
        """Return these members followed by the others, with no ranks."""
        joined = rows.join(self.replace(scores=None), other.replace(scores=None))
        return joined.replace(scores=self.scores.join(other.scores))
