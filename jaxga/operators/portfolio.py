"""Several variations that take turns, one for each round of a `Restart`."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxga.base import checks, rows
from jaxga.base.pytree import Pytree, static
from jaxga.members.population import Children, Population
from jaxga.members.scores import Scores
from jaxga.operators.variation import Variation, checked_children, checked_variations, view_of
from jaxga.spaces import Space

_FAVOUR = 3


class PortfolioState(Pytree):
    """Whose turn it is, and for each variation its memory, its best score and its generations."""

    turn: Array
    memories: tuple[Any, ...]
    bests: Scores
    generations: Array


class Portfolio(Variation, trusted=True):
    """Gives each round of a `Restart` to one of several variations, and most to the successful.

    Each gets a round in order. After that, the one that has found the best solution gets three
    times the generations of any other.

    Attributes:
        variations: A list of them.
        if_constrained: The index of the one that begins if there are constraints.
    """

    seeks_one_optimum = True
    variations: Any
    if_constrained: int = static(default=0)

    def __post_init__(self) -> None:
        given = checked_variations("Portfolio", self.variations)
        first = checks.whole("Portfolio: if_constrained", self.if_constrained, 0, len(given) - 1)
        self._settle(variations=given, if_constrained=first)

    @property
    def keeps_places(self) -> bool:  # type: ignore[override]
        return any(variation.keeps_places for variation in self.variations)

    def check(self, space: Space, population_size: int, offspring: int) -> None:
        for variation in self.variations:
            variation.check(space, population_size, offspring)

    def extras(self, space: Space, count: int) -> tuple[Any, ...]:
        return tuple(variation.extras(space, count) for variation in self.variations)

    def init(self, space: Space, population: Population) -> PortfolioState:
        zero, count = jnp.zeros_like(population.parent[0]), len(self.variations)
        memories = tuple(
            v.init(space, view_of(population, i)) for i, v in enumerate(self.variations)
        )
        bests = rows.take(population.ranked(None).scores, jnp.zeros(count, int)).without(zero == 0)
        turn = zero + (0 if population.scores.violations is None else self.if_constrained)
        return PortfolioState(turn, memories, bests, zero + jnp.zeros(count))

    def restarted(
        self, space: Space, memory: PortfolioState, population: Population, best: Population
    ) -> PortfolioState:
        leads = jnp.arange(len(self.variations)) == jnp.argmin(memory.bests.order)
        turn = jnp.argmin(memory.generations / jnp.where(leads, _FAVOUR, 1)).astype(jnp.int32)

        def memories(index: int, variation: Variation) -> Any:
            own = view_of(population, index), view_of(best, index)
            return _with(
                memory.memories, index, variation.restarted(space, memory.memories[index], *own)
            )

        return memory.replace(turn=turn, memories=self._in_turn(turn, memories))

    def __call__(
        self, key: Array, space: Space, population: Population, memory: PortfolioState, count: int
    ) -> Children:
        def children(index: int, variation: Variation) -> Children:
            own = view_of(population, index), memory.memories[index]
            made = checked_children(variation, key, space, *own, count)
            return made.replace(
                extras=_with(self.extras(space, count), index, made.extras),
                retired=jnp.zeros(len(population), bool) if made.retired is None else made.retired,
                out_of_range=jnp.int32(0) if made.out_of_range is None else made.out_of_range,
            )

        return self._in_turn(memory.turn, children)

    def update(
        self,
        space: Space,
        memory: PortfolioState,
        parents: Population,
        children: Population,
        survivors: Population,
    ) -> PortfolioState:
        def memories(index: int, variation: Variation) -> Any:
            own = (view_of(members, index) for members in (parents, children, survivors))
            return _with(
                memory.memories, index, variation.update(space, memory.memories[index], *own)
            )

        count = len(self.variations)
        active = jnp.arange(count) == memory.turn
        best = rows.take(survivors.best.scores, jnp.zeros(count, int)).without(~active)
        return memory.replace(
            memories=self._in_turn(memory.turn, memories),
            bests=rows.where(best.improvement_over(memory.bests) > 0, best, memory.bests),
            generations=memory.generations + active,
        )

    def report(self, memory: PortfolioState) -> dict[str, Array]:
        return {"turn": memory.turn.astype(float)}

    def _in_turn(self, turn: Array, work: Callable[[int, Variation], Any]) -> Any:
        return lax.switch(turn, [partial(work, *pair) for pair in enumerate(self.variations)])


def _with(parts: tuple[Any, ...], index: int, new: Any) -> tuple[Any, ...]:
    return *parts[:index], new, *parts[index + 1 :]
