"""Starting afresh, so that no budget is spent on a population that has stopped improving."""

from collections.abc import Callable
from typing import Any, TypeVar

import jax
import jax.numpy as jnp
from jax import Array

from jaxga.base import ranking, rows
from jaxga.base.fusion import when
from jaxga.base.pytree import Pytree, static
from jaxga.members.population import Children, Population
from jaxga.members.scores import Scores
from jaxga.operators.variation import Stage
from jaxga.spaces import Space

Memory = TypeVar("Memory")

_RESOLUTION = 4  # values within so many rounding steps count as equal
_HOPELESS = 0.1  # the spread of a round's values, over their distance from an earlier best
_FALSE_START = 16  # generations


class RestartState(Pytree):
    """The search since the last restart, and the best members of the rounds before it."""

    best: Scores
    improving: Array  # generations up to the last improvement
    stalled: Array  # generations since
    over: Array
    restarts: Array
    archive: Population


class Restart(Stage, trusted=True):
    """Replaces the whole population with random members once its search has stalled.

    The best members of earlier rounds are kept aside, for `Result.distinct`.

    Attributes:
        variation: Makes the children at all other times.
        patience: A round ends after so many generations without a better member, or after as many
            as it took to reach its best, if that is more.
        when_level: Whether it also ends once all its values are equal. That suits reals; discrete
            genes often have plateaus to cross.
        when_behind: Whether it also ends once its values have gathered well short of an earlier
            round's best, so that no time goes into the last digits of a worse optimum.
    """

    patience: Any = 180
    when_level: bool = static(default=False)
    when_behind: bool = static(default=False)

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

    def init(self, population: Population) -> RestartState:
        zero, members = jnp.zeros_like(population.parent[0]), population.ranked(None)
        best, empty = members.best.scores, members.without(zero == 0)
        return RestartState(best, zero, zero, zero > 0, zero, empty)

    def renew(
        self,
        key: Array,
        space: Space,
        population: Population,
        state: RestartState,
        children: Children,
    ) -> Children:
        """If the round is over, return random children, before whom the members retire."""
        places = jnp.arange(len(children), dtype=jnp.int32) % len(population)

        def afresh(pair: tuple[Children, Array]) -> tuple[Children, Array]:
            # A first round that ends at once began as near copies of a guess worth keeping.
            early = (state.restarts == 0) & (state.improving + state.stalled < _FALSE_START)
            early &= state.stalled < self.patience
            kept = early & (places[: len(population)] == jnp.argmin(population.scores.order))
            return pair[0].replace(genomes=space.sample(key, len(children)), parent=places), ~kept

        retired = (
            rows.zeros(population.genomes) > 0 if children.retired is None else children.retired
        )
        children, retired = when(state.over, afresh, (children.replace(retired=None), retired))
        return children.replace(retired=retired)

    def update(
        self,
        space: Space,
        state: RestartState,
        parents: Population,
        survivors: Population,
        memory: Memory,
        forget: Callable[[Memory], Memory],
    ) -> tuple[RestartState, Memory]:
        """Return the state and the variation's memory; a restart has that `forget`."""
        parents, survivors = parents.ranked(None), survivors.ranked(None)
        best, worst = survivors.best.scores, _worst(survivors)
        improved = best.improvement_over(state.best)[0] > 0
        improving = jnp.where(improved, state.improving + state.stalled + 1, state.improving)
        stalled = jnp.where(improved, 0, state.stalled + 1)
        over = stalled.astype(float) >= jnp.maximum(self.patience, improving.astype(float))
        if self.when_behind:
            record = state.archive.best.scores
            behind = best.improvement_over(worst) < _HOPELESS * record.improvement_over(best)
            over |= (behind & (record.feasible == worst.feasible))[0]
        if self.when_level:
            rounding = _RESOLUTION * jnp.finfo(best.values.dtype).eps * abs(best.values)
            lead = best.improvement_over(worst)
            over |= (lead <= jnp.where(best.feasible & (best.integers is None), rounding, 0))[0]
        best = jax.tree.map(lambda new, old: jnp.where(improved, new, old), best, state.best)
        going_on = state.replace(best=best, improving=improving, stalled=stalled, over=over)

        def next_round(pair: tuple[RestartState, Memory]) -> tuple[RestartState, Memory]:
            ended, leaving = pair[0], parents
            if self.when_level:  # the members are all but clones of the best
                places = jnp.arange(len(parents))
                leaving = parents.without(places != jnp.argmin(parents.scores.order))
            known = without_clones(space, ended.archive.join(leaving))
            archive = known.take(ranking.smallest(known.scores.order, len(parents)))
            fresh = self.init(survivors).replace(restarts=ended.restarts + 1, archive=archive)
            return fresh, forget(pair[1])

        return when(state.over, next_round, (going_on, memory))


def clones(digests: Array) -> Array:
    """Return whether each digest is equal to an earlier one."""
    below, _, ranked = ranking.ranks(digests)
    return ranked[below] != jnp.arange(len(digests), dtype=jnp.int32)


def without_clones(space: Space, members: Population) -> Population:
    digests = jnp.where(members.scores.comparable, space.digest(members.genomes), 0)
    return members.without(clones(digests))


def _worst(population: Population) -> Scores:
    return population.take(jnp.argmax(population.scores.order)[None]).scores
