"""Eigenvectors by Jacobi's method, because a kernel cannot call cuSOLVER."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxga.kernel.builder import Rule
from jaxga.kernel.graph import Unfusable
from jaxga.kernel.primitives.rewriting import in_jax

_MOST_SWEEPS = 30  # it converges quadratically, in five to ten


def _eigh(x: Array, *, lower: bool, subset_by_index: Any, **_: Any) -> tuple[Array, Array]:
    if subset_by_index not in (None, (0, x.shape[-1])):
        raise Unfusable("eigh of a subset has no translation")
    rows, columns = (lax.broadcasted_iota(np.int32, x.shape, x.ndim - axis) for axis in (2, 1))
    symmetric = jnp.where((rows >= columns) == lower, x, x.mT)
    return jnp.vectorize(_jacobi, signature="(n,n)->(n,n),(n)")(symmetric)


def _jacobi(matrix: Array) -> tuple[Array, Array]:
    size = len(matrix)
    index, eye = lax.iota(np.int32, size), jnp.eye(size, dtype=bool)
    last = size - 1 + size % 2  # of an even number of players, who all meet in so many rounds
    scale = jnp.maximum(abs(matrix).max(), jnp.finfo(matrix.dtype).tiny)

    def rotate(turn: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
        """Zero one element for each of size / 2 disjoint pairs of axes."""
        a, vectors = carry
        mate = jnp.where(index == turn, last, (2 * turn - index) % last)
        mate = jnp.where(index == last, turn, jnp.where(mate == size, index, mate))
        low, high = jnp.minimum(index, mate), jnp.maximum(index, mate)
        off, gap = 2 * a[low, high], a[high, high] - a[low, low]
        reach = gap + jnp.where(gap < 0, -1, 1) * jnp.sqrt(gap**2 + off**2)
        tangent = jnp.where((low == high) | (abs(off) < 1e-18), 0, off / reach)
        cos = lax.rsqrt(1 + tangent**2)
        sin = jnp.where(index < mate, -tangent, tangent) * cos
        a, vectors = (x * cos[None] + x[:, mate] * sin[None] for x in carry)
        return a * cos[:, None] + a[mate] * sin[:, None], vectors

    def unsettled(carry: tuple[Array, ...]) -> Array:
        sweeps, a, _ = carry
        largest = jnp.where(eye, 0, abs(a)).max()
        return (sweeps < _MOST_SWEEPS) & (largest > jnp.finfo(a.dtype).eps)

    def sweep(carry: tuple[Array, ...]) -> tuple[Array, ...]:
        return carry[0] + 1, *lax.fori_loop(np.int32(0), np.int32(last), rotate, carry[1:])

    start: tuple[Array, ...] = jnp.int32(0), matrix / scale, eye.astype(matrix.dtype)
    _, diagonal, vectors = lax.while_loop(unsettled, sweep, start)
    values, order = lax.sort_key_val(diagonal[index, index] * scale, index)
    return vectors[:, order], values


RULES: dict[str, Rule] = {"eigh": in_jax(_eigh)}
