"""Choosing genes independently at some rate, with few random draws where the rate is low."""

import math
from collections.abc import Callable
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.typing import ArrayLike

from jaxga.base import masks, random
from jaxga.base.fusion import materialize

_LOW_RATE = 0.1  # above it, a draw for every gene is the faster way
_WORTH_JUMPING = range(1024, 2**30)  # genes


def hits(key: Array, shape: tuple[int, ...], rate: ArrayLike) -> tuple[Array, Array]:
    """Return a mask that is true with chance `rate`, and a word with 31 random bits for each hit.

    `rate` is one number, or one for each row.
    """
    drawn = at_hits(key, shape, rate, lambda words, places: words, np.uint32)
    return drawn != 0, drawn


def at_hits(
    key: Array, shape: tuple[int, ...], rate: ArrayLike, work: Callable[..., Array], dtype: Any
) -> Array:
    """Return `work(words, flat places)` at the `hits`, and else 0. It is cheap if they are few."""
    size = math.prod(shape)

    def gene_by_gene() -> Array:
        first, second = random.blocks(key, size)
        rates = jnp.broadcast_to(jnp.reshape(rate, (-1, 1)), shape).ravel()
        words = materialize(jnp.where(random.chance(first, rates), second | np.uint32(1), 0))
        done = work(words, slice(None))
        return words if done is words else materialize(jnp.where(words != 0, done, 0))

    def note(drawn: Array, places: Array, words: Array) -> Array:
        return drawn.at[places].set(work(words | np.uint32(1), places), mode="drop")

    return _either(key, size, rate, size, note, gene_by_gene, dtype).reshape(shape)


def flip_bits(key: Array, packed: Array, rate: ArrayLike) -> Array:
    """Return rows of words with each bit flipped with chance `rate`, one number or one a row."""

    def word_by_word() -> Array:
        decay = jnp.broadcast_to(_decay(jnp.reshape(rate, (-1, 1))), packed.shape).ravel()

        def jump(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            turn, start, flips = carry
            first, second = random.blocks(key, packed.size, turn)
            place = materialize(start + _gaps(first ^ second, decay, masks.WORD))
            return turn + 1, place + 1, flips | (np.uint32(1) << place)

        none = jnp.zeros_like(packed.ravel())
        return lax.while_loop(lambda c: c[1].min() < masks.WORD, jump, (jnp.uint32(0), none, none))[
            2
        ]

    def note(flips: Array, places: Array, words: Array) -> Array:
        return flips.at[places >> 5].add(np.uint32(1) << (places & 31), mode="drop")

    flips = _either(key, masks.WORD * packed.size, rate, packed.size, note, word_by_word)
    return packed ^ flips.reshape(packed.shape)


def _either(
    key: Array,
    genes: int,
    rate: ArrayLike,
    length: int,
    note: Callable[[Array, Array, Array], Array],
    at_any_rate: Callable[[], Array],
    dtype: Any = np.uint32,
) -> Array:
    """Return `length` entries: from `at_any_rate`, or where that pays, by noting hit by hit."""
    if jnp.ndim(rate) or length not in _WORTH_JUMPING or genes not in _WORTH_JUMPING:
        return at_any_rate()
    low = jnp.less_equal(rate, _LOW_RATE)
    count = max(math.isqrt(genes) // 8 * 16, genes // 128)  # jumps in each of a few turns

    def jump(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
        turn, start, noted = carry
        first, second = materialize(random.blocks(key, count, turn))
        start, places = lax.scan(
            lambda start, gap: (jnp.minimum(start + gap + 1, genes), start + gap),
            start,
            materialize(_gaps(first, _decay(rate), genes)),
        )
        return turn + 1, start, note(noted, places, second)

    def from_hit_to_hit() -> Array:
        zero = jnp.zeros_like(random.blocks(key, 1)[0][0])  # under shard_map, it varies by device
        # Under vmap both ways run, so at a high rate this one starts at the end.
        start = zero + jnp.where(low, 0, genes).astype(jnp.uint32)
        first = jnp.uint32(0), start, jnp.broadcast_to(zero.astype(dtype), length)
        return lax.while_loop(lambda carry: carry[1] < genes, jump, first)[2]

    # On an accelerator, a draw for every gene is one kernel, and a loop waits for the host.
    return lax.platform_dependent(
        cpu=lambda: lax.cond(low, from_hit_to_hit, at_any_rate), default=at_any_rate
    )


def _decay(rate: ArrayLike) -> Array:
    return -jnp.log1p(-jnp.clip(jnp.asarray(rate, float), 0, 1))


def _gaps(words: Array, decay: Array, most: int) -> Array:
    """Turn words into the geometric numbers of genes that are passed over before a hit."""
    # All 32 bits, and log1p, because at a low rate only the smallest shares count.
    share = jnp.minimum(words.astype(jnp.float32) * 2.0**-32, 1 - 2.0**-24)
    gaps = jnp.where(decay > 0, -jnp.log1p(-share) / decay.astype(jnp.float32), 2.0**31)
    return jnp.minimum(jnp.minimum(gaps, 2.0**31).astype(jnp.uint32), most)
