"""Ranks of integer keys. Comparing every pair of a small set beats XLA's sort."""

from typing import NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxga.base import rows
from jaxga.base.arithmetic import sum_over_rows
from jaxga.base.fusion import materialize

_PAIRWISE_UP_TO = 512
_FIELD = 10  # bits that hold a count up to that size


class Ranks(NamedTuple):
    """Where each key stands among the others."""

    below: Array  # how many keys are smaller
    ties: Array  # how many are equal, itself included
    ranked: Array  # the indices from smallest key to largest; equal keys keep their order


def ranks(keys: Array) -> Ranks:
    return _by_sorting(keys) if len(keys) > _PAIRWISE_UP_TO else _by_pairs(materialize(keys))


def smallest(keys: Array, count: int) -> Array:
    """Return the indices of the `count` smallest keys; of equal keys, the earlier are taken."""
    index = jnp.arange(count, dtype=jnp.int32)
    if count == 0:
        return index
    if count == 1:
        return jnp.argmin(keys).astype(jnp.int32)[None]
    if count == len(keys) - 1:
        largest = count - jnp.argmax(keys[::-1]).astype(jnp.int32)
        return jnp.where(index < largest, index, index + 1)
    return ranks(keys).ranked[:count]


def least(entrants: Array, keys: Array) -> Array:
    """Return the entrants with the least keys along a short first axis; the first wins a tie."""
    winner, lead = entrants[0], keys[0]
    for entrant, key in zip(entrants[1:], keys[1:], strict=True):
        winner, lead = jnp.where(key < lead, entrant, winner), jnp.minimum(key, lead)
    return winner


def tournament(entrants: Array, keys: Array) -> Array:
    """Like `least`, for entrants that are indices into the keys."""
    entrants, keys = materialize((entrants, keys))
    return least(entrants, materialize(keys[entrants]))


def count_up_to(rising: Array, limits: Array) -> Array:
    """Return how many of the sorted keys are at most each limit."""
    return jnp.searchsorted(rising, materialize(limits), side="right").astype(jnp.int32)


def _by_sorting(keys: Array) -> Ranks:
    ranked = jnp.argsort(keys).astype(jnp.int32)
    below, up_to = (jnp.searchsorted(keys[ranked], keys, side) for side in ("left", "right"))
    return Ranks(below.astype(jnp.int32), (up_to - below).astype(jnp.int32), ranked)


def _by_pairs(keys: Array) -> Ranks:
    # Three counts share a word, so that one pass over the pairs finds them all.
    smaller, equal, equal_and_earlier = (np.int32(1 << _FIELD * field) for field in range(3))
    index = jnp.arange(len(keys), dtype=jnp.int32)

    def against(key: Array, place: Array) -> Array:
        tied = jnp.where(place < index, equal + equal_and_earlier, equal)
        return jnp.where(key < keys, smaller, jnp.where(key == keys, tied, 0))

    counts = sum_over_rows(against, keys, index)
    below, ties, earlier = ((counts >> _FIELD * field) & (2**_FIELD - 1) for field in range(3))
    ranked = rows.put(jnp.zeros_like(index), below + earlier, index)
    return Ranks(below, ties, ranked)
