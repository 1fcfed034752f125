"""Functions of any number of reals, usually searched between -5.12 and 5.12."""

from typing import Any

import jax.numpy as jnp
from jax import Array


def sphere(x: Any) -> Array:
    """The sum of squares: one minimum, 0 at the origin."""
    return jnp.sum(jnp.asarray(x, float) ** 2)


def rastrigin(x: Any) -> Array:
    """A bowl with a local minimum near every whole-numbered point; the least is 0, at the origin.

    >>> round(float(rastrigin([0.5, 1.0])), 4)
    21.25
    """
    x = jnp.asarray(x, float)
    # Equal to 10 - 10 cos(2 pi x), which would cancel to nothing near the minima in float32.
    return jnp.sum(x**2 + 20 * jnp.sin(jnp.pi * x) ** 2)
