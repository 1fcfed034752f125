"""Crossover: `(key, space, first, second) -> genomes`, one child for each pair of parents.

`rate` is the chance that a child is crossed. Any other child is a copy of its first parent.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxga.base import masks, random
from jaxga.base.arithmetic import elementwise, power
from jaxga.base.fusion import materialize
from jaxga.operators.operator import RatedOperator
from jaxga.spaces import Real, Space


class Crossover(RatedOperator):
    """Base class of the crossover operators."""

    role = "crossover"
    rate: Any = 0.8

    def __post_init__(self) -> None:
        self._settle_setting("rate", 0, 1)

    def _draw(self, key: Array, count: int, width: int) -> tuple[Array, Array]:
        """Return, from one draw, a column that says who is crossed and `width` words for each."""
        words = random.words(key, (count * (1 + width),))
        crossed = random.chance(words[:count], self.rate)
        return crossed[:, None], words[count:].reshape(count, width)


class Uniform(Crossover):
    """Each gene comes from either parent with equal chance."""

    def __call__(self, key: Array, space: Space, first: Array, second: Array) -> Array:
        crossed, mask = self._draw(key, len(first), masks.word_count(space.genes))
        return _mix(space, crossed, mask, first, second)


class OnePoint(Crossover):
    """The genes after a random cut between two genes come from the second parent."""

    def __call__(self, key: Array, space: Space, first: Array, second: Array) -> Array:
        crossed, words = self._draw(key, len(first), 1)
        cut = 1 + random.below(words[:, 0], max(space.genes - 1, 1))
        return _mix(space, crossed, ~masks.before(cut, space.genes), first, second)


class TwoPoint(Crossover):
    """The genes between two different cuts come from the second parent.

    The genome is a ring, as in De Jong's study: a cut may follow any gene, the last included.
    """

    def __call__(self, key: Array, space: Space, first: Array, second: Array) -> Array:
        crossed, words = self._draw(key, len(first), 2)
        genes = space.genes
        one = random.below(words[:, 0], genes)
        other = (one + 1 + random.below(words[:, 1], max(genes - 1, 1))) % genes
        mask = masks.before(one + 1, genes) ^ masks.before(other + 1, genes)
        return _mix(space, crossed, mask, first, second)


class Blend(Crossover):
    """BLX-alpha: each gene is uniform on its parents' interval, widened by `alpha` at each end."""

    suits = Real
    alpha: Any = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle_setting("alpha")

    def __call__(self, key: Array, space: Real, first: Array, second: Array) -> Array:
        crossed, words = self._draw(key, len(first), space.genes)
        position = random.uniform(words) * (1 + 2 * self.alpha) - self.alpha
        return jnp.where(crossed, space.confine(first + position * (second - first)), first)


class SBX(Crossover):
    """Deb's simulated binary crossover, in its bounded form. A larger `eta` stays nearer a parent.

    Each gene is crossed with chance one half, and then lands by either parent with equal chance.
    """

    suits = Real
    eta: Any = 15.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle_setting("eta")

    def __call__(self, key: Array, space: Real, first: Array, second: Array) -> Array:
        crossed, words = self._draw(key, len(first), space.genes)
        children = elementwise(self._child, words, first, second, *space.limits)
        return jnp.where(crossed, space.confine(children), first)

    def _child(self, words: Array, first: Array, second: Array, low: Array, high: Array) -> Array:
        # `uniform` reads the high bits of a word, which leaves the low ones free.
        changed, upward = (words & 1) == 1, (words & 2) == 2
        middle, reach = (first + second) / 2, jnp.abs(first - second) / 2
        room = jnp.where(upward, high - middle, middle - low) / jnp.where(reach > 0, reach, 1)
        exponent = self.eta + 1
        area = random.uniform(words) * (2 - power(jnp.maximum(room, 1), -exponent))
        stretch = power(jnp.where(area <= 1, area, 1 / (2 - area)), 1 / exponent)
        return jnp.where(changed, middle + jnp.where(upward, reach, -reach) * stretch, first)


def _mix(space: Space, crossed: Array, mask: Array, first: Array, second: Array) -> Array:
    return space.mix(materialize(jnp.where(crossed, mask, 0)), first, second)
