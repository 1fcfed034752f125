"""Masks with one bit for each gene, packed into 32-bit words, lowest bit first."""

import jax.numpy as jnp
import numpy as np
from jax import Array

WORD = 32


def word_count(genes: int) -> int:
    """Return how many words hold one bit for each gene."""
    return -(-genes // WORD)


def before(stop: Array, genes: int) -> Array:
    """Return, for each entry of `stop`, the mask of the genes whose index is below it."""
    starts = WORD * jnp.arange(word_count(genes), dtype=stop.dtype)
    filled = jnp.clip(stop[..., None] - starts, 0, WORD)
    # A shift by the whole width gives 0, so a full word comes out as all ones.
    return ~(np.uint32(0xFFFFFFFF) << filled.astype(jnp.uint32))


def unpack(masks: Array, genes: int) -> Array:
    """Return one boolean for each gene."""
    bits = (masks[..., None] >> jnp.arange(min(genes, WORD), dtype=jnp.uint32)) & 1
    return bits.reshape(*masks.shape[:-1], -1)[..., :genes] == 1
