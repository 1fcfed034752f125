"""`jax.random` with Threefry keys, by JAX's own definitions, so that the bits are the same."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.random import threefry_prng_impl as threefry

from jaxga.base import random
from jaxga.kernel.builder import Builder, Call, Rule, Shape
from jaxga.kernel.graph import Value
from jaxga.kernel.primitives.elementwise import expression
from jaxga.kernel.primitives.layout import concatenate
from jaxga.kernel.primitives.rewriting import in_jax
from jaxga.kernel.scalars import UINT32, UINT64


def _wrap(graph: Builder, call: Call) -> Value:
    """The first word is the lower half, as it is in the memory of an array of keys."""
    (words,) = call.operands
    halves = (graph.view(words, (words.size // 2,), [2], start) for start in (0, 1))
    return expression(graph, "{0} | (u64){1} << 32", UINT64, *halves, cost=0)


def _unwrap(graph: Builder, call: Call) -> Value:
    (keys,) = call.operands
    halves = [expression(graph, half, UINT32, keys, cost=0) for half in ("{0}", "{0} >> 32")]
    return concatenate(graph, halves, keys.size)


def _for_each(function: Callable[..., Array], rank: int) -> Callable[..., Array]:
    for _ in range(rank):
        function = jax.vmap(function)
    return function


def _as_keys(words: Array) -> Array:
    return jax.random.wrap_key_data(words, impl="threefry2x32")


def _seed(seeds: Array, **_: Any) -> Array:
    return _as_keys(_for_each(threefry.seed, seeds.ndim)(seeds))


def _split(keys: Array, *, shape: Shape, **_: Any) -> Array:
    split = _for_each(lambda key: threefry.split(key, shape), keys.ndim)
    return _as_keys(split(jax.random.key_data(keys)))


def _fold_in(keys: Array, data: Array, **_: Any) -> Array:
    keys, data = jnp.broadcast_arrays(keys, data)
    return _as_keys(_for_each(threefry.fold_in, keys.ndim)(jax.random.key_data(keys), data))


def _bits(keys: Array, *, bit_width: int, shape: Shape, **_: Any) -> Array:
    draw = _for_each(lambda key: threefry.random_bits(key, bit_width, shape), keys.ndim)
    return draw(jax.random.key_data(keys))


def _rounds(*words: Array) -> tuple[Array, Array]:
    *key, first, second = jnp.broadcast_arrays(*words)
    return random.threefry(key, first, second)


def _counters(*, shape: Shape, **_: Any) -> tuple[Array, Array]:
    """Return the upper and lower words of a count through all the elements."""
    lower = lax.iota(np.uint32, np.prod(shape, dtype=int)).reshape(shape)
    return jnp.zeros_like(lower), lower


RULES: dict[str, Rule] = {
    "random_wrap": _wrap,
    "random_unwrap": _unwrap,
    "random_clone": lambda graph, call: call.operands,
    "random_seed": in_jax(_seed),
    "random_split": in_jax(_split),
    "random_fold_in": in_jax(_fold_in),
    "random_bits": in_jax(_bits),
    "threefry2x32": in_jax(_rounds),
    "iota_2x32_shape": in_jax(_counters),
}
