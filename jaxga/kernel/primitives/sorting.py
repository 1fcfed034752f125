"""Sorting. It is always stable, so its result does not depend on the method."""

from collections.abc import Callable, Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxga.kernel.builder import Rule
from jaxga.kernel.primitives.indexing import put, take
from jaxga.kernel.primitives.rewriting import in_jax
from jaxga.kernel.scalars import kind

_PAIRWISE_UP_TO = 256  # beyond it, a network's barriers cost less than comparing every pair

Precedes = Callable[[Array, Array], Array]


def _sort(*arrays: Array, dimension: int, num_keys: int, **_: Any) -> list[Array]:
    def tidy(key: Array) -> Array:
        """JAX sorts every NaN last, and -0 as 0."""
        if kind(key.dtype) != "f":
            return key
        return _as_integers(jnp.where(key != key, np.nan, jnp.where(key == 0, 0, key)))

    moved = [jnp.moveaxis(array, dimension, -1) for array in arrays]
    order = _order([tidy(key) for key in moved[:num_keys]])
    return [jnp.moveaxis(take(array, order), -1, dimension) for array in moved]


def _top_k(x: Array, *, k: int, axis: int, **_: Any) -> list[Array]:
    x = jnp.moveaxis(x, axis, -1)
    order = _order([~(_as_integers(x) if kind(x.dtype) == "f" else x)])[..., :k]
    places = lax.rem(order, np.int32(x.shape[-1]))
    return [jnp.moveaxis(array, -1, axis) for array in (take(x, order), places)]


def _as_integers(x: Array) -> Array:
    """Return integers in the floats' total order, from -NaN to NaN."""
    bits = lax.bitcast_convert_type(x, np.dtype(f"i{x.dtype.itemsize}"))
    return jnp.where(bits < 0, bits ^ np.iinfo(bits.dtype).max, bits)


def _order(keys: Sequence[Array]) -> Array:
    """Return the flat places that sort the keys along their last axis."""

    def precedes(one: Array, other: Array) -> Array:
        before = one < other
        for key in reversed(keys):
            mine, theirs = take(key, one), take(key, other)
            before = lax.select(mine == theirs, before, mine < theirs)
        return before

    shape = keys[0].shape
    places = lax.iota(np.int32, keys[0].size).reshape(-1, shape[-1])
    method = _by_pairs if shape[-1] <= _PAIRWISE_UP_TO else _by_network
    return method(precedes, places).reshape(shape)


def _by_pairs(precedes: Precedes, places: Array) -> Array:
    pairs = (*places.shape, places.shape[1])
    own, other = (lax.broadcast_in_dim(places, pairs, (0, axis)) for axis in (1, 2))
    ranks = precedes(other, own).sum(axis=2, dtype=np.int32)
    return put(lax.full_like(places, 0), places[:, :1] + ranks, places)


def _by_network(precedes: Precedes, places: Array) -> Array:
    """Batcher's bitonic network, in the form that only sorts upward and so suits any length."""
    length = places.shape[1]
    masks = [
        (2 << level) - 1 if step == level else 1 << step
        for level in range((length - 1).bit_length())
        for step in range(level, -1, -1)
    ]
    own = lax.broadcasted_iota(np.int32, places.shape, 1)

    def exchange(order: Array, mask: Array) -> tuple[Array, None]:
        partner = lax.select(own ^ mask < length, own ^ mask, own)
        theirs = take(order, places - own + partner)
        return lax.select(precedes(theirs, order) == (own < partner), theirs, order), None

    return lax.scan(exchange, places, jnp.array(masks, np.int32))[0]


RULES: dict[str, Rule] = {"sort": in_jax(_sort), "top_k": in_jax(_top_k)}
