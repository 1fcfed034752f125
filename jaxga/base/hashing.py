"""32-bit digests of rows, by which clones are found without comparing their genes."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax


def of_sets(rows: Array) -> Array:
    """Return a digest of each row of integers that ignores their order."""
    return _scramble(rows.astype(jnp.uint32)).sum(axis=-1, dtype=jnp.uint32)


def of_sequences(rows: Array) -> Array:
    """Return a digest of each row of numbers."""
    if jnp.issubdtype(rows.dtype, jnp.floating):
        words = lax.bitcast_convert_type(jnp.where(rows == 0, 0, rows), jnp.uint32)  # -0 is 0
        rows = words.reshape(len(rows), -1)
    places = _scramble(1 + lax.iota(jnp.uint32, rows.shape[-1]))
    return of_sets(rows.astype(jnp.uint32) + places)


def _scramble(words: Array) -> Array:
    """The final mix of Appleby's MurmurHash3."""
    for shift, factor in ((16, 0x85EBCA6B), (13, 0xC2B2AE35)):
        words = (words ^ (words >> shift)) * np.uint32(factor)
    return words ^ (words >> 16)
