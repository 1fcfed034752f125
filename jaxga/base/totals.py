"""Counts and means that stay exact over billions of evaluations, with 32-bit numbers."""

from typing import Self

import jax.numpy as jnp
import numpy as np
from jax import Array
from jax.typing import ArrayLike

from jaxga.base.pytree import Pytree


class Count(Pytree):
    """A 64-bit counter in two words. `int(count)` reads it exactly."""

    words: Array  # low, high

    @classmethod
    def zero(cls) -> Self:
        return cls(jnp.zeros(2, jnp.uint32))

    @classmethod
    def of(cls, exact: np.ndarray) -> Self:
        """Undo `exact`."""
        return cls(np.stack([exact, exact >> 32], axis=-1).astype(np.uint32))  # type: ignore[arg-type]

    def add(self, amount: ArrayLike) -> Self:
        amount = jnp.asarray(amount).astype(jnp.uint32)
        carry = (self.words[0] + amount < amount).astype(jnp.uint32)
        return self.replace(words=self.words + jnp.where(jnp.arange(2) == 0, amount, carry))

    def total(self) -> Self:
        """Return the sum of the counts that are stacked in this one."""
        low, high = self.words.T
        running = jnp.cumsum(low, dtype=jnp.uint32)
        carries = jnp.sum(running < low, dtype=jnp.uint32)
        return self.replace(words=jnp.stack([running[-1], high.sum(dtype=jnp.uint32) + carries]))

    def approximate(self) -> Array:
        """Return the count as a float, for use inside compiled code."""
        return self.words[..., 0].astype(float) + self.words[..., 1].astype(float) * 2.0**32

    def exact(self) -> np.ndarray:
        """Return the count, or a batch of counts, as int64 on the host."""
        words = np.asarray(self.words, np.int64)
        return words[..., 0] + (words[..., 1] << 32)

    def __int__(self) -> int:
        return int(self.exact())


class Mean(Pytree):
    """A running mean with Kahan's compensation. Unlike a sum, it cannot overflow."""

    value: Array
    lost: Array

    @classmethod
    def zeros(cls, shape: tuple[int, ...] = ()) -> Self:
        return cls(jnp.zeros(shape), jnp.zeros(shape))

    def include(self, batch_mean: Array, share: Array) -> Self:
        """Return the mean after a batch that makes up `share` of all that has been seen."""
        change = share * (batch_mean - self.value) + self.lost
        value = self.value + change
        finite = jnp.isfinite(value)
        return self.replace(
            value=jnp.where(finite, value, (1 - share) * self.value + share * batch_mean),
            lost=jnp.where(finite, change - (value - self.value), 0),
        )
