"""Crossover: `(key, space, first, second) -> genomes`, one child for each pair of parents.

`rate` is the chance that a child is crossed. Any other child is a copy of its first parent.
"""

from abc import ABC, abstractmethod
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxga.base import masks, random, rows
from jaxga.base.arithmetic import elementwise, power
from jaxga.base.fusion import materialize, stored
from jaxga.operators.operator import RatedOperator
from jaxga.spaces import Genomes, Permutation, Real, Space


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


class MaskCrossover(Crossover, ABC):
    """Takes some genes from the second parent. In a permutation, they take its order."""

    def __call__(self, key: Array, space: Space, first: Genomes, second: Genomes) -> Genomes:
        return space.mix(self._masks(key, rows.count(first), space.genes), first, second)

    @stored
    def _masks(self, key: Array, count: int, genes: int) -> Array:
        crossed, words = self._draw(key, count, self.words_needed(genes))
        return jnp.where(crossed, self.mask(words, genes), 0)

    @abstractmethod
    def words_needed(self, genes: int) -> int:
        """Return how many random words one mask takes."""

    @abstractmethod
    def mask(self, words: Array, genes: int) -> Array:
        """Return the packed masks of the genes to take from the second parent."""


class Uniform(MaskCrossover, trusted=True):
    """Each gene comes from either parent with equal chance.

    `rate` is the chance that a child is crossed.
    """

    def words_needed(self, genes: int) -> int:
        return masks.word_count(genes)

    def mask(self, words: Array, genes: int) -> Array:
        return words


class OnePoint(MaskCrossover, trusted=True):
    """The genes after a random cut between two genes come from the second parent.

    `rate` is the chance that a child is crossed.
    """

    def words_needed(self, genes: int) -> int:
        return 1

    def mask(self, words: Array, genes: int) -> Array:
        return ~masks.before(1 + random.below(words[:, 0], max(genes - 1, 1)), genes)


class TwoPoint(MaskCrossover, trusted=True):
    """The genes between two different cuts come from the second parent.

    The genome is a ring, as in De Jong's study: a cut may follow any gene, the last included.

    `rate` is the chance that a child is crossed.
    """

    def words_needed(self, genes: int) -> int:
        return 2

    def mask(self, words: Array, genes: int) -> Array:
        one, other = random.two_below(words[:, 0], words[:, 1], genes)
        return masks.before(one + 1, genes) ^ masks.before(other + 1, genes)


class PartCrossover(Crossover, ABC):
    """Crosses each part of a space by itself. A child is crossed in all its parts or in none."""

    def __call__(self, key: Array, space: Space, first: Genomes, second: Genomes) -> Genomes:
        if len(space.parts) == 1:
            return space.map_parts(self.cross, key, first, second)
        choice_key, key = random.split(key, 2)
        crossed, _ = self._draw(choice_key, rows.count(first), 0)
        return space.map_parts(self.at_rate(crossed[:, 0].astype(float)).cross, key, first, second)

    @abstractmethod
    def cross(self, key: Array, space: Any, first: Array, second: Array) -> Array:
        """Cross one part of a space."""


class Blend(PartCrossover, trusted=True):
    """BLX-alpha: each gene is uniform on its parents' interval, widened by `alpha` at each end.

    `rate` is the chance that a child is crossed.
    """

    suits = (Real,)
    alpha: Any = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle_setting("alpha")

    def cross(self, key: Array, space: Real, first: Array, second: Array) -> Array:
        crossed, words = self._draw(key, len(first), space.genes)
        position = random.uniform(words) * (1 + 2 * self.alpha) - self.alpha
        return jnp.where(crossed, space.confine(first + position * (second - first)), first)


class SBX(PartCrossover, trusted=True):
    """Deb's simulated binary crossover, in its bounded form. A larger `eta` stays nearer a parent.

    Each gene is crossed with chance one half, and then lands by either parent with equal chance.

    `rate` is the chance that a child is crossed.
    """

    suits = (Real,)
    eta: Any = 15.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle_setting("eta")

    def cross(self, key: Array, space: Real, first: Array, second: Array) -> Array:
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


class IsoLine(PartCrossover, trusted=True):
    """Vassiliades and Mouret's iso+line: normal steps along the parents' line, and in every gene.

    A part of the space that is not real gets its `Natural` crossover, with chance `line`.

    `rate` is the chance that a child is crossed.

    Attributes:
        iso: The standard deviation in each gene, as a share of its range.
        line: That along the line, as a share of the parents' distance.
    """

    rate: Any = 1.0
    iso: Any = 0.01
    line: Any = 0.2

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle_setting("iso")
        self._settle_setting("line")

    def cross(self, key: Array, space: Space, first: Array, second: Array) -> Array:
        if not isinstance(space, Real):
            return Natural().at_rate(self.rate * self.line).cross(key, space, first, second)
        line_key, key = random.split(key, 2)
        crossed, words = self._draw(line_key, len(first), 1)
        along = materialize(self.line * random.normal(words))
        noise = random.normals(key, first.shape)
        moved = first + along * (second - first) + self.iso * space.width * noise
        return jnp.where(crossed, space.confine(moved), first)


class Order(PartCrossover, trusted=True):
    """Davis's order crossover (OX): a stretch of the first parent, then the second's order.

    The stretch stays in place, and may wrap around. The other genes follow it as they do in the
    second parent, read from the stretch's end. In a tour, that is from its last city.

    `rate` is the chance that a child is crossed.
    """

    suits = (Permutation,)

    def cross(self, key: Array, space: Permutation, first: Array, second: Array) -> Array:
        crossed, words = self._draw(key, len(first), 2)
        start, stop = random.two_below(words[:, 0], words[:, 1], space.n)
        # Turned so that the stretch comes last.
        head = rows.rotate(first, stop)
        from_here = jnp.argmax(second == head[:, -1:], axis=1) if space.cyclic else stop
        mask = masks.before((start - stop) % space.n, space.n)
        children = space.mix(mask, head, rows.rotate(second, from_here.astype(jnp.int32)))
        return jnp.where(crossed, rows.rotate(children, space.n - stop), first)


class Natural(PartCrossover, trusted=True):
    """Gives each part of a space the crossover that suits its kind.

    `rate` is the chance that a child is crossed.
    """

    def cross(self, key: Array, space: Space, first: Array, second: Array) -> Array:
        match space:
            case Real():
                operator: Any = SBX()
            case Permutation(cyclic=True):
                operator = Order()
            case _:
                operator = Uniform()
        return operator.at_rate(self.rate)(key, space, first, second)
