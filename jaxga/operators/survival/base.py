"""What the engine asks of a survival."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import jax.numpy as jnp
from jax import Array

from jaxga.base import rows
from jaxga.base.fusion import materialize
from jaxga.members.evaluation import Expected
from jaxga.members.population import Population
from jaxga.operators.operator import Operator, checked_indices, out_of_range
from jaxga.spaces import Space


class Survivors(NamedTuple):
    """What a generation's survival leaves.

    Attributes:
        population: The members from which the next parents come.
        state: The survival's next state.
        progressed: Whether the children added to the answer otherwise than by a new best value.
        out_of_range: How many of a user's own indices named no member.
    """

    population: Population
    state: Any
    progressed: Array | None = None
    out_of_range: Array | None = None


class Survival(Operator):
    """Base class of the survival operators. It may keep a state, and rank the members.

    One that keeps no state needs only `__call__(key, space, parents, children)`.
    """

    role = "survival"

    def init(self, space: Space, population: Population) -> Any:
        """Return the state for the first population."""
        return None

    def step(
        self, key: Array, space: Space, parents: Population, children: Population, state: Any
    ) -> tuple[Array, Any]:
        """Return the survivors' indices into `parents.join(children)`, and the next state."""
        return self(key, space, parents, children), state  # type: ignore[operator]

    def rank(self, space: Space, population: Population, state: Any) -> Array | None:
        """Return integers that order the members for selection, least first, in place of values."""
        return None

    def report(self, population: Population, state: Any) -> dict[str, Array]:
        """Return scalars to show in each step's info and in the history."""
        return {}

    def begin(self, key: Array, space: Space, population: Population) -> tuple[Population, Any]:
        """Return the first population and the state: by default, from `init` and `rank`."""
        state = self.init(space, population)
        return self._ranked(space, population, state), state

    def survive(
        self, key: Array, space: Space, parents: Population, children: Population, state: Any
    ) -> Survivors:
        """Return the outcome of a generation: by default, from `step` and `rank`."""
        kept, state = self.step(key, space, parents, children, state)
        kept = materialize(checked_indices("survival", kept, len(parents)))
        strays = out_of_range(self, kept, len(parents) + len(children))
        population = rows.gather(parents.in_every_place().join(children), kept)
        return Survivors(self._ranked(space, population, state), state, None, strays)

    def _ranked(self, space: Space, population: Population, state: Any) -> Population:
        ranks = self.rank(space, population, state)
        if ranks is None:
            return population
        return population.ranked(checked_indices("a survival's rank", ranks, len(population)))


class InPlace(Survival, ABC):
    """A survival in which each child takes one member's place, or none, and the others stay put."""

    @abstractmethod
    def places(self, key: Array, space: Space, parents: Population, children: Population) -> Array:
        """Return a different place for each child, or -1."""

    def __call__(
        self, key: Array, space: Space, parents: Population, children: Population
    ) -> Array:
        old, new = jnp.split(
            jnp.arange(len(parents) + len(children), dtype=jnp.int32), [len(parents)]
        )
        return rows.put_some(old, self.places(key, space, parents, children), new)

    def survive(
        self, key: Array, space: Space, parents: Population, children: Population, state: Any
    ) -> Survivors:
        if not (self._is_unaltered and are_few(children, parents)):
            return super().survive(key, space, parents, children, state)
        places = materialize(self.places(key, space, parents, children))
        return Survivors(rows.put_some(parents.in_every_place(), places, children), state)

    @property
    def _is_unaltered(self) -> bool:
        """Whether `places` tells the whole story, which it need not for a subclass."""
        return "places" in vars(type(self))


def are_few(children: Population, parents: Population) -> bool:
    """Whether it pays to write the children alone, and to leave the other members untouched."""
    return 4 * len(children) <= len(parents)


class Stateless(Survival):
    """A function in the role of survival."""

    function: Any

    def __call__(self, *arguments: Any) -> Array:
        return self.function(*arguments)


class Keeper(Survival, ABC):
    """A survival whose answer is a set of elites, such as a front, and not one best solution."""

    @property
    @abstractmethod
    def expects(self) -> Expected:
        """What the objective must return."""

    @property
    @abstractmethod
    def answer(self) -> str:
        """What it seeks, in words that are the same wherever two answers can be compared."""

    @abstractmethod
    def held(self, population: Population, state: Any) -> Population:
        """Return all the members that it has kept."""

    @abstractmethod
    def elites(self, members: Population, size: int) -> Population:
        """Return the answer, with empty places. `members` may come from several islands.

        `size` is the most that a front may have.
        """
