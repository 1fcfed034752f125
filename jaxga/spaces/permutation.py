"""Orders of n things."""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxga.base import checks, hashing, masks, random, rows
from jaxga.base.arithmetic import count_true
from jaxga.base.fusion import materialize
from jaxga.base.pytree import static
from jaxga.spaces import arguments, statistics
from jaxga.spaces.moves import repeated
from jaxga.spaces.space import Range, Space

# Given every place, two different places and a spare random word, says where each gene comes from.
Move = Callable[[Array, Array, Array, Array], Array]


def inversion(place: Array, one: Array, other: Array, word: Array) -> Array:
    """Reverse the stretch from one place to the other."""
    return jnp.where(_between(place, one, other), one + other - place, place)


def swap(place: Array, one: Array, other: Array, word: Array) -> Array:
    """Exchange the genes at the two places."""
    return jnp.where((place == one) | (place == other), one + other - place, place)


def insertion(place: Array, one: Array, other: Array, word: Array) -> Array:
    """Take the gene at one place out, and put it in at the other."""
    shifted = jnp.where(_between(place, one, other), place + jnp.sign(other - one), place)
    return jnp.where(place == other, one, shifted)


def joining(place: Array, one: Array, other: Array, word: Array) -> Array:
    """Reverse the stretch of a tour that makes the genes at the two places neighbours."""
    n = place.shape[-1]
    gap, past = jnp.clip((other - one) % n, 2, n - 2), (place - one) % n
    return jnp.where((past >= 1) & (past <= gap), (one + gap + 1 - past) % n, place)


def relocation(place: Array, one: Array, other: Array, word: Array) -> Array:
    """Move up to three genes of a tour from one place to behind the other, either way round."""
    n = place.shape[-1]
    gap, past = jnp.minimum((other - one) % n, n - 2), (place - one) % n
    length = jnp.minimum(1 + random.below(word, 3), gap)
    passed = gap + 1 - length
    moved = jnp.where((word >> 20) & 1 == 1, gap - past, past - passed)
    return (one + jnp.where(past < passed, past + length, jnp.where(past <= gap, moved, past))) % n


class Permutation(Space, trusted=True):
    """An order of the integers below `n`. Distance is the number of places that differ.

    With `cyclic=True` it is a closed tour: distance is the number of edges that differ, so
    rotations and reversals are at distance 0.

    >>> tours = Permutation(4, cyclic=True)
    >>> tours.distance(tours.encode([0, 1, 2, 3]), tours.encode([[1, 0, 3, 2], [0, 2, 1, 3]]))
    Array([0., 2.], dtype=float32)
    """

    n: int = static()
    cyclic: bool = static(default=False)

    def __post_init__(self) -> None:
        self._settle(n=checks.whole("Permutation: n", self.n, 1), cyclic=bool(self.cyclic))

    @property
    def genes(self) -> int:
        return self.n

    @property
    def integer_ranges(self) -> Range:
        return Range(0, self.n - 1)

    def sample(self, key: Array, count: int) -> Array:
        return jnp.argsort(random.words(key, (count, self.n))).astype(jnp.int32)

    def encode(self, solutions: Any) -> Array:
        batch = arguments.as_batch(solutions, (self.n,))
        if not checks.is_traced(batch):
            valid = np.all(np.sort(batch) == np.arange(self.n), axis=1)
            if not valid.all():
                raise ValueError(
                    f"solution {valid.argmin()} is not a permutation of 0 to {self.n - 1}: "
                    f"{batch[valid.argmin()]}"
                )
        return jnp.asarray(batch, jnp.int32)

    def decode(self, genomes: Array) -> Array:
        return genomes.astype(int)

    def confine(self, genomes: Array) -> Array:
        """Replace the genes by their ranks, which leaves a true permutation as it is."""
        return jnp.argsort(jnp.argsort(genomes)).astype(jnp.int32)

    def mix(self, mask: Array, first: Array, second: Array) -> Array:
        """Put the genes of `first` that `mask` sets into the order that they have in `second`."""

        def child(moved: Array, first: Array, second: Array) -> Array:
            wanted = _scatter(moved, first)[second]
            queue = _scatter(
                second, jnp.where(wanted == 1, jnp.cumsum(wanted) - 1, self.n + second)
            )
            return jnp.where(moved == 1, queue[jnp.cumsum(moved) - 1], first)

        moved = materialize(masks.unpack(mask, self.n).astype(jnp.int32))
        return jax.vmap(child)(moved, first, second)

    def rearrange(self, move: Move, key: Array, genomes: Array, rate: ArrayLike) -> Array:
        """Make `rate` times n moves in each row, rounded up or down at random."""
        return repeated(partial(self._move, move), key, genomes, rate)

    def resample(self, key: Array, genomes: Array, rate: ArrayLike) -> Array:
        """No gene can change alone, so each makes a smallest move, with chance `rate`."""
        return self.rearrange(self._smallest_move, key, genomes, rate)

    def nudge(self, key: Array, genomes: Array, reach: ArrayLike) -> Array:
        return self._move(self._smallest_move, key, genomes)

    def locate(self, genomes: Array) -> Any:
        """For tours, return each city's next city and its previous one."""
        if not self.cyclic:
            return genomes
        scatter = jnp.vectorize(_scatter, signature="(n),(n)->(n)")
        return tuple(scatter(jnp.roll(genomes, step, axis=-1), genomes) for step in (-1, 1))

    def separation(self, first: Any, second: Any) -> Array:
        if not self.cyclic:
            return count_true(first != second)
        return count_true((first[0] != second[0]) & (first[0] != second[1]))

    def digest(self, genomes: Array) -> Array:
        if not self.cyclic:
            return super().digest(genomes)
        following = jnp.roll(genomes, 1, axis=1)
        edges = jnp.minimum(genomes, following) * self.n + jnp.maximum(genomes, following)
        return hashing.of_sets(edges)

    def spread(self, genomes: Array, weights: Array) -> Array:
        labels = jnp.stack(jax.tree.leaves(self.locate(genomes)), axis=-1)
        if_random = 1 - (2 / max(self.n - 1, 2) if self.cyclic else 1 / self.n)
        if not if_random:  # there is only one order or tour
            return jnp.zeros(())
        return jnp.sqrt(statistics.disagreement(labels, weights, self.n) / if_random).mean()

    @property
    def _smallest_move(self) -> Move:
        return inversion if self.cyclic else swap

    def _move(self, move: Move, key: Array, genomes: Array) -> Array:
        first, second, spare = random.words(key, (3, len(genomes), 1))
        one, other = materialize(random.two_below(first, second, self.n))
        sources = move(jnp.arange(self.n, dtype=jnp.int32), one, other, spare)
        return jax.vmap(rows.take)(genomes, materialize(sources))


def _between(place: Array, one: Array, other: Array) -> Array:
    return (jnp.minimum(one, other) <= place) & (place <= jnp.maximum(one, other))


def _scatter(values: Array, places: Array) -> Array:
    """Return an array with each value at its own place; one past the end drops its value."""
    return jnp.zeros_like(values).at[places].set(values, mode="drop", unique_indices=True)
