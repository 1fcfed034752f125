"""The shape of CMA's normal distribution, and how it learns from ranked draws.

Scales and correlations learn at rates of their own, as in Akimoto and Hansen's diagonal decoding.
The correlations are held as a root, which needs no decomposition and keeps twice the digits.
"""

import math
from typing import NamedTuple, Self

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxga.base import ranking
from jaxga.base.arithmetic import product
from jaxga.base.fusion import materialize, when
from jaxga.base.pytree import Pytree

_GENERATIONS_PER_DAMPING = 16


class Shape(Pytree):
    """Each gene's standard deviation, and how the genes vary together.

    Attributes:
        factor: A root of the correlations, with rows of length 1; `None` if there are none.
        paths: Fading sums of the selected steps: for the scales, and as draws for the factor.
        damping: Slows the scales where they would spoil strong correlations.
    """

    scales: Array
    factor: Array | None
    paths: Array
    damping: Array

    @classmethod
    def of(cls, scales: Array, rotate: bool) -> Self:
        zeros = jnp.zeros_like(scales)
        factor = zeros + jnp.eye(len(scales)) if rotate else None
        return cls(scales, factor, jnp.stack([zeros, zeros]), zeros[0] + 1)

    def correlated(self, draws: Array) -> Array:
        return draws if self.factor is None else materialize(product(draws, self.factor.T))


class Weights(NamedTuple):
    """For each rank, the weight of a child as one to follow and as one to avoid. Each sums to 1."""

    good: np.ndarray
    bad: np.ndarray
    mass: float  # how many children the good weights amount to
    bad_mass: float

    @classmethod
    def of(cls, count: int) -> Self:
        raw = math.log((count + 1) / 2) - np.log(np.arange(count) + 1)
        good, bad = (side / side.sum() for side in (np.maximum(raw, 0), np.maximum(-raw, 0)))
        return cls(good, bad, float(1 / np.sum(good**2)), float(1 / np.sum(bad**2)))

    def of_children(self, places: ranking.Ranks) -> tuple[Array, Array]:
        """Return each child's two weights. Children that tie share theirs."""
        totals = jnp.asarray(np.cumsum([np.append(0, self.good), np.append(0, self.bad)], 1), float)
        good, bad = (totals[:, places.below + places.ties] - totals[:, places.below]) / places.ties
        return materialize((good, bad))


class Selected(NamedTuple):
    """A generation's draws and their correlated steps, with their weights and weighted means."""

    draws: Array
    steps: Array
    good: Array
    bad: Array
    mean_draw: Array
    mean_step: Array


class _Rates(NamedTuple):
    """How much one generation learns from its path, its good draws and its bad ones."""

    path: Array
    good: Array
    bad: Array
    fade: Array

    @classmethod
    def of(cls, table: Weights, genes: int, unknowns: float, pooling: Array) -> Self:
        """Return Akimoto and Hansen's rates, made 1.5 to 2 times as high, which is quicker."""
        mass, count = table.mass * pooling, len(table.good) * pooling
        unit = 1 / (2 * (unknowns / genes + 1) * (genes + 1) ** 0.75 + mass / 2)
        path, fade = 2 * unit, jnp.minimum(jnp.sqrt(mass * unit), 0.9)
        good = jnp.minimum(1.5 * unit * (mass + 1 / mass - 2 + count / (2 * count + 10)), 1 - path)
        bad = good * jnp.minimum(1 + path / good, 1 + 2 * table.bad_mass / (table.mass + 2))
        bad = jnp.minimum(bad, pooling * table.bad_mass / genes)  # or a variance could pass 0
        return cls(*(rate / pooling for rate in (path, good, bad, fade)))

    @property
    def total(self) -> Array:
        return self.path + self.good - self.bad

    def followed(self, path: Array, step: Array) -> Array:
        return materialize((1 - self.fade) * path + jnp.sqrt(self.fade * (2 - self.fade)) * step)


def adapted(shape: Shape, selected: Selected, table: Weights, pooling: Array, age: Array) -> Shape:
    """Return the shape, stretched along the good steps and shrunk along the bad ones."""
    draws, steps, good, bad, *_ = selected
    genes = len(shape.scales)
    # Bad draws count by their direction alone, as long ones would take too much away.
    bad = materialize(bad * genes / jnp.maximum(jnp.sum(draws**2, axis=1), 1e-9))

    rates = _Rates.of(table, genes, genes, pooling)
    scales_path = rates.followed(shape.paths[0], selected.mean_step)
    change = rates.path * scales_path**2 + product(rates.good * good - rates.bad * bad, steps**2)
    # At half the paper's rate, as scales that chase a correlation only delay the factor.
    scales = shape.scales * jnp.exp(jnp.clip((change - rates.total) / (4 * shape.damping), -1, 1))
    if shape.factor is None:
        return shape.replace(scales=scales, paths=shape.paths.at[0].set(scales_path))

    rates = _Rates.of(table, genes, genes * (genes + 1) / 2, pooling)
    path = rates.followed(shape.paths[1], selected.mean_draw)
    change = product(((rates.good * good - rates.bad * bad)[:, None] * draws).T, draws)
    change = (change + rates.path * jnp.outer(path, path) - rates.total * jnp.eye(genes)) / 2
    factor = materialize(shape.factor + product(shape.factor, change))
    path -= product(change, path)  # the same step, as a draw of the new factor
    lengths = materialize(jnp.linalg.norm(factor, axis=1))
    factor = factor / lengths[:, None]
    due = age % _GENERATIONS_PER_DAMPING == _GENERATIONS_PER_DAMPING - 1
    _, damping = when(due, lambda pair: (pair[0], _damping(pair[0])), (factor, shape.damping))
    return Shape(scales * lengths, factor, jnp.stack([scales_path, path]), damping)


def _damping(factor: Array) -> Array:
    _, variances = lax.linalg.eigh(product(factor, factor.T), symmetrize_input=False)
    return jnp.maximum(jnp.sqrt(variances[-1] / jnp.maximum(variances[0], 1e-12)) - 1, 1)
