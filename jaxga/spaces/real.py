"""Real numbers between bounds."""

import math
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxga.base import checks, random, sparse
from jaxga.base.arithmetic import elementwise
from jaxga.base.pytree import static
from jaxga.spaces import arguments, statistics
from jaxga.spaces.space import Space


class Real(Space):
    """An array of reals, each between `low` and `high`, both included.

    The bounds broadcast to `shape`; without a shape, their own is used. With `log=True`, sampling,
    variation and distance work on the logarithm.

    >>> Real(-5.12, 5.12, shape=20).genes
    20
    >>> Real([0, 0], [1, 10]).shape
    (2,)
    """

    low: Any
    high: Any
    shape: Any = static(default=())
    log: bool = static(default=False)

    def __post_init__(self) -> None:
        low, high = checks.numbers("Real: low", self.low), checks.numbers("Real: high", self.high)
        shape = arguments.as_shape("Real", self.shape, low, high)
        if not checks.is_traced(low, high):
            _check_bounds(low, high, self.log)
        self._settle(low=low, high=high, shape=shape, log=bool(self.log))

    @staticmethod
    def like(params: Any, low: Any, high: Any) -> "Real":
        """Return the space of pytrees with the shapes and float types of `params`.

        Each bound is a number, or a pytree like `params` whose leaves broadcast to its leaves.
        """
        from jaxga.spaces.real_tree import RealTree

        return RealTree.of(params, low, high)

    def __repr__(self) -> str:
        return f"Real({self.low}, {self.high}, shape={self.shape}, log={self.log})"

    @property
    def genes(self) -> int:
        return math.prod(self.shape)

    @property
    def limits(self) -> tuple[Array, Array]:
        """The least and greatest value of each stored gene: logarithms, if `log` is set."""
        return self._flat(self.low), self._flat(self.high)

    @property
    def width(self) -> Array:
        """The range of each stored gene, or 1 for a fixed gene, so that it can divide."""
        low, high = self.limits
        return jnp.where(high > low, high - low, 1)

    def sample(self, key: Array, count: int) -> Array:
        return self._from_words(random.words(key, (count, self.genes)))

    def encode(self, solutions: Any) -> Array:
        batch = arguments.as_batch(solutions, self.shape)
        if not checks.is_traced(batch, self):
            arguments.check_inside(batch, self.low, self.high, rounded=True)
        genomes = jnp.asarray(batch, float).reshape(len(batch), self.genes)
        return self.confine(jnp.log(genomes) if self.log else genomes)

    def decode(self, genomes: Array) -> Any:
        solutions = genomes.reshape(len(genomes), *self.shape)
        if self.log:
            low, high = (jnp.asarray(bound, float) for bound in (self.low, self.high))
            return jnp.clip(jnp.exp(solutions), low, high)
        return solutions

    def decode_on_host(self, genomes: Array) -> Any:
        if type(self) is Real and not self.log:  # spares a large population two copies
            return np.reshape(genomes, (len(genomes), *self.shape))
        return super().decode_on_host(genomes)

    def confine(self, genomes: Array) -> Array:
        low, high = self.limits
        # Written with `where`, so that a NaN from a user's operator lands on a bound.
        return jnp.where(genomes > low, jnp.where(genomes < high, genomes, high), low)

    def resample(self, key: Array, genomes: Array, rate: ArrayLike) -> Array:
        hit, words = sparse.hits(key, (len(genomes), self.genes), rate)
        return jnp.where(hit, self._from_words(words), genomes)

    def nudge(self, key: Array, genomes: Array, reach: ArrayLike) -> Array:
        low, high = self.limits
        # No less than rounding would swallow, so that clones part even at a reach of 0.
        least = 4 * jnp.finfo(genomes.dtype).eps * jnp.maximum(abs(low), abs(high))
        sigma = jnp.maximum(reach / math.sqrt(self.genes) * self.width, least)
        noise = elementwise(random.normal, random.words(key, genomes.shape))
        return self.confine(genomes + sigma * noise)

    def separation(self, first: Array, second: Array) -> Array:
        return jnp.linalg.norm((first - second) / self.width, axis=-1)

    def spread(self, genomes: Array, weights: Array) -> Array:
        _, deviation = self._moments(genomes, weights)
        return math.sqrt(12) * self._mean_of_free_genes(deviation)

    def coefficient_of_variation(self, genomes: Array, weights: Array) -> Array:
        mean, deviation = self._moments(genomes, weights)
        return self._mean_of_free_genes(deviation / jnp.where(mean > 0, mean, 1))

    def _flat(self, bound: Any) -> Array:
        bound = jnp.asarray(bound, float)
        bound = jnp.broadcast_to(bound, self.shape).ravel() if bound.ndim else bound
        return jnp.log(bound) if self.log else bound

    def _from_words(self, words: Array) -> Array:
        low, high = self.limits
        return jnp.minimum(low + random.uniform(words) * (high - low), high)

    def _moments(self, genomes: Array, weights: Array) -> tuple[Array, Array]:
        return statistics.moments(genomes, weights, self.limits[0], self.width)

    def _mean_of_free_genes(self, per_gene: Array) -> Array:
        return statistics.mean_where(per_gene, jnp.less(*self.limits))


def _check_bounds(low: np.ndarray, high: np.ndarray, log: bool) -> None:
    precision = np.finfo(jax.dtypes.canonicalize_dtype(float))
    largest = float(precision.max) / 16  # leaves room for the sums that operators form
    rules = {
        f"bounds must be finite and within {largest:.1e} of 0": (
            np.maximum(abs(low), abs(high)) <= largest
        ),
        "with log=True, low must be greater than 0": (low >= precision.tiny) | (not log),
    }
    arguments.check_bounds("Real", low, high, rules)
