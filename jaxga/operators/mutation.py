"""Mutation: `(key, space, genomes) -> genomes`.

`rate` is the chance for each gene. `None` stands for one gene in each child, on average.
"""

from abc import ABC, abstractmethod
from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxga.base import random, rows, sparse
from jaxga.base.arithmetic import elementwise, power
from jaxga.base.fusion import materialize
from jaxga.operators.operator import Operator, RatedOperator
from jaxga.spaces import BitString, Choice, Genomes, Integer, Permutation, Real, Space, permutation


class Mutation(RatedOperator, ABC):
    """Base class of the mutation operators that have a rate."""

    role = "mutation"

    def __post_init__(self) -> None:
        if self.rate is not None:
            self._settle_setting("rate", 0, 1)

    def __call__(self, key: Array, space: Space, genomes: Genomes) -> Genomes:
        rate = 1 / space.genes if self.rate is None else self.rate
        return space.map_parts(partial(self.mutate, rate=rate), key, genomes)

    @abstractmethod
    def mutate(self, key: Array, space: Any, genomes: Array, rate: Any) -> Array:
        """Mutate one part of a space, at one rate or at a rate for each row."""


class Reset(Mutation, trusted=True):
    """A mutated gene is drawn afresh from its whole range.

    `rate` is the chance for each gene: by default, one over their number.
    """

    rate: Any = None

    def mutate(self, key: Array, space: Space, genomes: Array, rate: Any) -> Array:
        return space.resample(key, genomes, rate)


class Flip(Mutation, trusted=True):
    """A mutated bit is inverted, and a mutated choice becomes one of the other options.

    `rate` is the chance for each gene: by default, one over their number.
    """

    suits = (BitString, Choice)
    rate: Any = None

    def mutate(self, key: Array, space: BitString | Choice, genomes: Array, rate: Any) -> Array:
        return space.flip(key, genomes, rate)


class Gaussian(Mutation, trusted=True):
    """Adds normal noise whose standard deviation is `sigma` times the gene's range, then clips.

    `rate` is the chance for each gene: by default, one over their number.
    """

    suits = (Real,)
    sigma: Any = 0.1
    rate: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle_setting("sigma")

    def mutate(self, key: Array, space: Real, genomes: Array, rate: Any) -> Array:
        hit, words = sparse.hits(key, genomes.shape, rate)
        moved = genomes + self.sigma * space.width * elementwise(random.normal, words)
        return jnp.where(hit, space.confine(moved), genomes)


class Polynomial(Mutation, trusted=True):
    """Deb's polynomial mutation, in its bounded form. A larger `eta` makes smaller moves.

    `rate` is the chance for each gene: by default, one over their number.
    """

    suits = (Real,)
    eta: Any = 20.0
    rate: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle_setting("eta")

    def mutate(self, key: Array, space: Real, genomes: Array, rate: Any) -> Array:
        place = materialize((genomes - space.limits[0]) / space.width)
        moves = partial(elementwise, self._move)
        shares = sparse.changed(key, jnp.zeros_like(genomes), rate, moves, place)
        return jnp.where(shares != 0, space.confine(genomes + space.width * shares), genomes)

    def _move(self, words: Array, place: Array) -> Array:
        signed = 2 * random.uniform(words) - 1
        upward, depth = signed > 0, jnp.abs(signed)
        behind = jnp.clip(jnp.where(upward, place, 1 - place), 0, 1)
        exponent = self.eta + 1
        move = 1 - power(1 - depth + depth * power(behind, exponent), 1 / exponent)
        # So near a bound, `behind` has rounded the room away, and the move is all but linear in it.
        room = jnp.where(upward, 1 - place, place)
        return jnp.where(upward, 1, -1) * jnp.where(room < 1e-4, depth * room, move)


class Creep(Mutation, trusted=True):
    """Steps an integer up or down by a log-uniform length, from 1 to its whole range.

    A step that would leave the bounds is not taken.

    `rate` is the chance for each gene: by default, one over their number.
    """

    suits = (Integer,)
    rate: Any = None

    def mutate(self, key: Array, space: Integer, genomes: Array, rate: Any) -> Array:
        hit, words = sparse.hits(key, genomes.shape, rate)
        lengths = elementwise(power, space.width + 1, random.uniform(words)).astype(jnp.int32)
        return space.move(genomes, jnp.where(hit, jnp.where(words & 2 == 2, lengths, -lengths), 0))


class Rearrangement(Mutation):
    """Base class of the moves on permutations. A child makes `rate` times n of them, on average."""

    suits = (Permutation,)
    rate: Any = None

    def mutate(self, key: Array, space: Permutation, genomes: Array, rate: Any) -> Array:
        return space.rearrange(self.move, key, genomes, rate)

    @staticmethod
    @abstractmethod
    def move(place: Array, one: Array, other: Array, word: Array) -> Array:
        """Return the place that each gene comes from."""


class Inversion(Rearrangement, trusted=True):
    """Reverses a stretch: the 2-opt move of tours."""

    move = staticmethod(permutation.inversion)


class Swap(Rearrangement, trusted=True):
    """Exchanges two genes."""

    move = staticmethod(permutation.swap)


class Insertion(Rearrangement, trusted=True):
    """Takes a gene out and puts it in elsewhere."""

    move = staticmethod(permutation.insertion)


class Natural(Mutation, trusted=True):
    """Gives each part of a space the mutation that suits its kind.

    `rate` is the chance for each gene: by default, one over their number.
    """

    rate: Any = None

    def mutate(self, key: Array, space: Space, genomes: Array, rate: Any) -> Array:
        match space:
            case Real():
                return Polynomial().mutate(key, space, genomes, rate)
            case Integer():
                return Creep().mutate(key, space, genomes, rate)
            case BitString() | Choice():
                return space.flip(key, genomes, rate)
            case Permutation():
                return space.rearrange(partial(_any_move, space.cyclic), key, genomes, rate)
        return space.resample(key, genomes, rate)


class HeavyTailed(Operator, trusted=True):
    """Gives each child its own strength of another mutation, so that a few make long jumps.

    A child mutates k genes or more on average with chance k ** (1 - `exponent`), up to half of
    them, as in the fast GA of Doerr and others.

    `mutation` is that other one. Its own rate is ignored.
    """

    role = "mutation"
    mutation: Mutation = Natural()
    exponent: Any = 2.0

    def __post_init__(self) -> None:
        if not isinstance(self.mutation, Mutation):
            raise TypeError(f"HeavyTailed: mutation must have a rate; got {self.mutation!r}")
        self._settle_setting("exponent", 1.01)

    def __call__(self, key: Array, space: Space, genomes: Genomes) -> Genomes:
        strength_key, key = random.split(key, 2)
        shares = random.uniform(random.words(strength_key, (rows.count(genomes),)))
        strengths = jnp.floor(power(shares, 1 / (1 - self.exponent)))
        rates = jnp.minimum(strengths / space.genes, 0.5)
        return self.mutation.at_rate(rates)(key, space, genomes)


class Nudge(Operator, trusted=True):
    """Every child makes one smallest move: one flipped bit, or on reals a step of about `reach`."""

    role = "mutation"
    reach: Any = 0.01

    def __post_init__(self) -> None:
        self._settle_setting("reach")

    def __call__(self, key: Array, space: Space, genomes: Genomes) -> Genomes:
        return space.nudge(key, genomes, self.reach)


class Afresh(Operator, trusted=True):
    """Every child is drawn afresh, whatever its parent was."""

    role = "mutation"

    def __call__(self, key: Array, space: Space, genomes: Genomes) -> Genomes:
        return space.sample(key, rows.count(genomes))


def _any_move(cyclic: bool, place: Array, one: Array, other: Array, word: Array) -> Array:
    # A swap breaks four edges of a tour, so there its turns go to inversion, which breaks two.
    kinds = [permutation.inversion, permutation.insertion]
    kinds.append(permutation.inversion if cyclic else permutation.swap)
    kind = random.below(word, len(kinds))
    first, second, third = (move(place, one, other, word) for move in kinds)
    return jnp.where(kind == 0, first, jnp.where(kind == 1, second, third))
