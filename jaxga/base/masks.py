"""Masks with one bit for each gene, packed into 32-bit words, lowest bit first."""

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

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


def only(gene: Array, genes: int) -> Array:
    """Return, for each entry of `gene`, the mask of that gene alone."""
    starts = WORD * jnp.arange(word_count(genes), dtype=gene.dtype)
    # In every other word the shift, unsigned, is past the width and gives 0.
    return np.uint32(1) << (gene[..., None] - starts).astype(jnp.uint32)


def pack(bits: Array) -> Array:
    """Return the masks of a batch of rows of booleans."""
    count, genes = bits.shape
    words = jnp.pad(bits, ((0, 0), (0, -genes % WORD))).reshape(count, word_count(genes), WORD)
    return jnp.sum(
        words.astype(jnp.uint32) << lax.iota(jnp.uint32, WORD), axis=-1, dtype=jnp.uint32
    )


def blend(taken: Array, first: Array, second: Array) -> Array:
    """Like `where(taken, second, first)`, which on short rows LLVM may not vectorise."""
    if first.dtype.kind not in "fi" or first.shape[-1] > WORD:
        return jnp.where(taken, second, first)
    word = jnp.dtype(f"uint{8 * first.dtype.itemsize}")
    one, other = (lax.bitcast_convert_type(genes, word) for genes in (first, second))
    return lax.bitcast_convert_type(one ^ (one ^ other) & -taken.astype(word), first.dtype)


def unpack(masks: Array, genes: int) -> Array:
    """Return one boolean for each gene."""
    bits = (masks[..., None] >> lax.iota(jnp.uint32, min(genes, WORD))) & 1 == 1
    return bits.reshape(*masks.shape[:-1], bits.shape[-2] * bits.shape[-1])[..., :genes]
