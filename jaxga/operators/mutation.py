"""Mutation: `(key, space, genomes) -> genomes`.

`rate` is the chance for each gene. `None` stands for one gene in each child, on average.
"""

from typing import Any

import jax.numpy as jnp
from jax import Array

from jaxga.base import random
from jaxga.base.arithmetic import elementwise, power
from jaxga.operators.operator import Operator, RatedOperator
from jaxga.spaces import BitString, Real, Space


class Mutation(RatedOperator):
    """Base class of the mutation operators."""

    role = "mutation"

    def __post_init__(self) -> None:
        if self.rate is not None:
            self._settle_setting("rate", 0, 1)

    def _rate_on(self, space: Space) -> Any:
        return 1 / space.genes if self.rate is None else self.rate


class Reset(Mutation):
    """A mutated gene is drawn afresh from its whole range."""

    rate: Any = None

    def __call__(self, key: Array, space: Space, genomes: Array) -> Array:
        return space.resample(key, genomes, self._rate_on(space))


class Flip(Mutation):
    """A mutated bit is inverted."""

    suits = BitString
    rate: Any = None

    def __call__(self, key: Array, space: BitString, genomes: Array) -> Array:
        return space.flip(key, genomes, self._rate_on(space))


class Nudge(Operator):
    """Every child makes one smallest move: one flipped bit, or on reals a step of about `reach`."""

    role = "mutation"
    reach: Any = 0.01

    def __post_init__(self) -> None:
        self._settle_setting("reach")

    def __call__(self, key: Array, space: Space, genomes: Array) -> Array:
        return space.nudge(key, genomes, self.reach)


class Gaussian(Mutation):
    """Adds normal noise whose standard deviation is `sigma` times the gene's range, then clips."""

    suits = Real
    sigma: Any = 0.1
    rate: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle_setting("sigma")

    def __call__(self, key: Array, space: Real, genomes: Array) -> Array:
        hit, words = random.hits(key, (len(genomes), space.genes), self._rate_on(space))
        moved = genomes + self.sigma * space.width * elementwise(random.normal, words)
        return jnp.where(hit, space.confine(moved), genomes)


class Polynomial(Mutation):
    """Deb's polynomial mutation, in its bounded form. A larger `eta` makes smaller moves."""

    suits = Real
    eta: Any = 20.0
    rate: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        self._settle_setting("eta")

    def __call__(self, key: Array, space: Real, genomes: Array) -> Array:
        hit, words = random.hits(key, (len(genomes), space.genes), self._rate_on(space))
        place = (genomes - space.limits[0]) / space.width
        moved = genomes + space.width * elementwise(self._move, words, place)
        return jnp.where(hit, space.confine(moved), genomes)

    def _move(self, words: Array, place: Array) -> Array:
        signed = 2 * random.uniform(words) - 1
        upward, depth = signed > 0, jnp.abs(signed)
        behind = jnp.clip(jnp.where(upward, place, 1 - place), 0, 1)
        exponent = self.eta + 1
        move = 1 - power(1 - depth + depth * power(behind, exponent), 1 / exponent)
        return jnp.where(upward, move, -move)
