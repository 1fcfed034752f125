"""Starting afresh, so that no budget is spent on a population that has stopped improving."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxga.base import random, ranking
from jaxga.base.fusion import when
from jaxga.base.pytree import Pytree, static
from jaxga.members.population import Children, Population
from jaxga.members.scores import Scores
from jaxga.operators.variation import Wrapper
from jaxga.spaces import Space

_RESOLUTION = 4  # values within so many rounding steps count as equal


class Round(Pytree):
    """The search since the last restart, and the best members of the rounds before it."""

    inner: Any
    best: Scores
    improving: Array  # generations up to the last improvement
    stalled: Array  # generations since
    over: Array
    restarts: Array
    archive: Population


class Restart(Wrapper):
    """Replaces the whole population with random members once its search has stalled.

    The best members of earlier rounds are kept aside, for `Result.distinct`.

    Attributes:
        variation: Makes the children at all other times.
        patience: A round ends after so many generations without a better member, or after as many
            as it took to reach its best, if that is more.
        when_level: Whether it also ends once all its values are equal. That suits reals; discrete
            genes often have plateaus to cross.
    """

    patience: Any = 180
    when_level: bool = static(default=False)

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle_setting("patience", 1)

    def check(self, space: Space, population_size: int, offspring: int) -> None:
        if offspring < population_size:
            raise ValueError(
                f"Restart replaces every member at once, so offspring must be at least "
                f"population_size ({population_size}); got {offspring}"
            )
        super().check(space, population_size, offspring)

    def init(self, space: Space, population: Population) -> Round:
        zero = jnp.zeros_like(population.parent[0])
        inner, best = self.variation.init(space, population), _extreme(population, jnp.argmin)
        empty = population.without(zero == 0)
        return Round(inner, best, zero, zero, zero > 0, zero, empty)

    def inner(self, memory: Round) -> Any:
        return memory.inner

    def __call__(
        self, key: Array, space: Space, population: Population, memory: Round, count: int
    ) -> Children:
        vary_key, sample_key = random.split(key, 2)

        def afresh(children: Children) -> Children:
            places = jnp.arange(count, dtype=jnp.int32) % len(population)
            return children.replace(genomes=space.sample(sample_key, count), parent=places)

        children = when(
            memory.over, afresh, super().__call__(vary_key, space, population, memory, count)
        )
        retired = jnp.broadcast_to(memory.over, len(population))
        return children.replace(
            retired=retired if children.retired is None else retired | children.retired
        )

    def update(
        self,
        space: Space,
        memory: Round,
        parents: Population,
        children: Population,
        survivors: Population,
    ) -> Round:
        best = _extreme(survivors, jnp.argmin)
        improved = best.lead_over(memory.best)[0] > 0
        improving = jnp.where(improved, memory.improving + memory.stalled + 1, memory.improving)
        stalled = jnp.where(improved, 0, memory.stalled + 1)
        over = stalled.astype(float) >= jnp.maximum(self.patience, improving.astype(float))
        if self.when_level:
            rounding = _RESOLUTION * jnp.finfo(best.values.dtype).eps * abs(best.values)
            lead = best.lead_over(_extreme(survivors, jnp.argmax))
            over |= (lead <= jnp.where(best.feasible, rounding, 0))[0]
        going_on = memory.replace(
            inner=self.variation.update(space, memory.inner, parents, children, survivors),
            best=jax.tree.map(lambda new, old: jnp.where(improved, new, old), best, memory.best),
            improving=improving,
            stalled=stalled,
            over=over,
        )

        def next_round(ended: Round) -> Round:
            leaving = parents
            if self.when_level:  # the members are all but clones of the best
                places = jnp.arange(len(parents))
                leaving = parents.without(places != jnp.argmin(parents.scores.order))
            known = _without_clones(space, ended.archive.join(leaving))
            archive = known.take(ranking.smallest(known.scores.order, len(parents)))
            return self.init(space, survivors).replace(restarts=ended.restarts + 1, archive=archive)

        return when(memory.over, next_round, going_on)

    def shortlist(self, memory: Round, population: Population) -> list[Population]:
        return [*super().shortlist(memory, population), memory.archive]

    def report(self, memory: Round) -> dict[str, Array]:
        return {**super().report(memory), "restarts": memory.restarts.astype(float)}


def _without_clones(space: Space, members: Population) -> Population:
    digests = jnp.where(members.scores.failed, 0, space.digest(members.genomes))
    below, _, ranked = ranking.ranks(digests)
    return members.without(ranked[below] != jnp.arange(len(members), dtype=jnp.int32))


def _extreme(population: Population, pick: Any) -> Scores:
    return population.take(pick(population.scores.order)[None]).scores
