"""Mutating genomes whose genes cannot change alone, by several smallest moves."""

from collections.abc import Callable

import jax.numpy as jnp
from jax import Array, lax
from jax.typing import ArrayLike

from jaxga.base import random, rows


def repeated(
    move: Callable[[Array, Array], Array], key: Array, genomes: Array, rate: ArrayLike
) -> Array:
    """Make `rate` moves for each gene of each row, rounded up or down at random."""
    rounding = random.uniform(random.words(key, (len(genomes),)))
    moves = jnp.floor(jnp.clip(rate, 0, 1) * genomes.shape[1] + rounding).astype(jnp.int32)

    def once_more(turn: Array, genomes: Array) -> Array:
        # Counted down from the top, clear of the counters that drew `rounding`.
        return rows.where(turn < moves, move(random.fold_in(key, -1 - turn), genomes), genomes)

    return lax.fori_loop(jnp.int32(0), moves.max(), once_more, genomes)
