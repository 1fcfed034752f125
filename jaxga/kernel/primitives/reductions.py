"""Totals along axes, running totals and matrix products.

The order in which elements are combined depends on the sizes alone, never on the launch.
"""

import math
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxga.kernel.builder import Builder, Call, Rule, Shape, strides_of
from jaxga.kernel.graph import (
    WARP,
    Accumulate,
    Combiner,
    Constant,
    Elementwise,
    Reduce,
    Unfusable,
    Value,
)
from jaxga.kernel.primitives.elementwise import apply, convert
from jaxga.kernel.primitives.layout import concatenate
from jaxga.kernel.primitives.rewriting import in_jax
from jaxga.kernel.scalars import kind

_COMBINED_BY = {"sum": "add", "prod": "mul"} | {n: n for n in ("max", "min", "and", "or", "xor")}
_BUSY_THREADS = 256  # rows are shared among lanes until so many threads have work
_SHORT_ROW = 4  # which one thread totals faster than several could exchange their parts
_LONG_ROW = 512  # of which a few are cut into pieces, for several warps
_PIECES = 16


def _lanes(rows: int, length: int, adjacent: bool) -> int:
    """Return how many lanes share a row. Adjacent elements are best read by adjacent lanes."""
    wanted = max(_BUSY_THREADS // rows, length // 16 if adjacent else 1, 1)
    return 1 if length <= _SHORT_ROW else 1 << min(wanted, length, WARP).bit_length() - 1


def _totals(
    graph: Builder,
    arrays: Sequence[Value],
    starts: Sequence[Value],
    rows: int,
    combiner: Combiner,
    adjacent: bool,
    product: bool = False,
) -> Sequence[Value]:
    """Return the totals of arrays whose rows lie one after another."""
    length = arrays[0].size // rows
    if length == 0:
        return [graph.view(start, (rows,), [0]) for start in starts]
    if rows < _PIECES and length > _LONG_ROW:
        filling = rows * (-length % _PIECES)
        filled = [
            concatenate(graph, [array, graph.view(start, (filling,), [0])], rows)
            for array, start in zip(arrays, starts, strict=True)
        ]
        arrays = _totals(graph, filled, starts, rows * _PIECES, combiner, adjacent, product)
        length = _PIECES
    operation = Reduce(length, _lanes(rows, length, adjacent), combiner, product)
    return graph.add(operation, [*arrays, *starts], *[(rows, start.dtype) for start in starts])


def _along(
    graph: Builder,
    call: Call,
    axes: Sequence[int],
    starts: Sequence[Value],
    combiner: Combiner,
) -> Sequence[Value]:
    shape = call.operand_shape
    order = [*_other_axes(shape, axes), *sorted(axes)]
    arrays = [graph.transpose(array, shape, order) for array in call.operands[: len(starts)]]
    return _totals(graph, arrays, starts, math.prod(call.shape), combiner, len(shape) - 1 in axes)


def _other_axes(shape: Shape, axes: Sequence[int]) -> list[int]:
    return [axis for axis in range(len(shape)) if axis not in axes]


def _combining(graph: Builder, name: str, dtype: np.dtype) -> Combiner:
    return graph.combiner(name, [dtype], lambda a, b: [apply(graph, name, a, b)])


def _neutral(name: str, dtype: np.dtype) -> Any:
    if dtype.kind == "b":
        return name in ("mul", "min", "and")
    low, high = (
        (-np.inf, np.inf) if kind(dtype) == "f" else (np.iinfo(dtype).min, np.iinfo(dtype).max)
    )
    return {"mul": 1, "max": low, "min": high, "and": -1}.get(name, 0)


def _reduce_by_name(graph: Builder, call: Call) -> Sequence[Value]:
    name = _COMBINED_BY[call.name.removeprefix("reduce_")]
    start = graph.constant(_neutral(name, call.dtype), call.dtype)
    return _along(graph, call, call.params["axes"], [start], _combining(graph, name, call.dtype))


def _reduce(graph: Builder, call: Call) -> Sequence[Value]:
    jaxpr, starts = call.params["jaxpr"], call.operands[len(call.made) :]
    dtypes = [start.dtype for start in starts]
    combiner = graph.combiner(str(jaxpr), dtypes, lambda *given: graph.inline(jaxpr, given))
    region = combiner.region
    nodes = {*region.nodes, *(result.node for result in region.results)}
    for node in nodes - {combiner.parameters[0].node}:
        if not isinstance(node.operation, Elementwise | Constant) or node.size != 1:
            raise Unfusable("a reduction combines its elements by more than scalar arithmetic")
    return _along(graph, call, call.params["dimensions"], starts, combiner)


def _place_of(name: str, x: Array, *, axes: tuple[int], index_dtype: np.dtype) -> Array:
    """As in XLA, a NaN wins, and of equals the first."""
    beats = lax.lt if name == "min" else lax.gt

    def better(held: Any, new: Any) -> tuple[Array, Array]:
        (a, i), (b, j) = held, new
        earlier = lax.lt(j, i)
        wins = lax.select(lax.eq(a, b), earlier, beats(b, a))
        if kind(x.dtype) == "f":
            wins = lax.select(lax.ne(a, a), lax.ne(b, b) & earlier, lax.ne(b, b) | wins)
        return lax.select(wins, b, a), lax.select(wins, j, i)

    start = np.array(_neutral(name, x.dtype), x.dtype), np.int32(2**31 - 1)
    places = lax.broadcasted_iota(np.int32, x.shape, axes[0])
    return lax.convert_element_type(lax.reduce((x, places), start, better, axes)[1], index_dtype)


def _running(graph: Builder, call: Call, combiner: Combiner) -> Value:
    shape, axis = call.shape, call.params["axis"]
    length, size = shape[axis], math.prod(shape)

    def directed(value: Value) -> Value:
        if not call.params["reverse"]:
            return value
        return graph.view(value, (size // length, length), (length, -1), length - 1)

    order = [*_other_axes(shape, [axis]), axis]
    rows = directed(graph.transpose(call.operands[0], shape, order))
    operation = Accumulate(length, _lanes(size // length, length, adjacent=True), combiner)
    (totals,) = graph.add(operation, [rows], (size, call.dtype))
    moved = tuple(shape[axis] for axis in order)
    return graph.transpose(directed(totals), moved, np.argsort(order).tolist())


def _running_by_name(graph: Builder, call: Call) -> Value:
    name = _COMBINED_BY[call.name.removeprefix("cum")]
    return _running(graph, call, _combining(graph, name, call.dtype))


def _running_log_sum_exp(x: Array, *, axis: int, reverse: bool) -> Array:
    return lax.associative_scan(jnp.logaddexp, x, reverse, axis)


def _matrix_product(graph: Builder, call: Call) -> Value:
    """Spread both factors over the result's axes and the summed ones, multiply, and sum."""
    summed, batch = call.params["dimension_numbers"]
    whole = (*call.shape, *(call.operand_shape[axis] for axis in summed[0]))
    narrow = kind(call.dtype) == "f" and call.dtype.itemsize == 2
    dtype = np.dtype(np.float32) if narrow else call.dtype
    factors, first_free = [], len(batch[0])
    for side, (value, aval) in enumerate(zip(call.operands, call.given, strict=True)):
        free = _other_axes(aval.shape, [*summed[side], *batch[side]])
        places = [
            *range(len(batch[side])),
            *range(first_free, first_free + len(free)),
            *range(len(call.shape), len(whole)),
        ]
        own, strides = strides_of(aval.shape), [0] * len(whole)
        for place, axis in zip(places, [*batch[side], *free, *summed[side]], strict=True):
            strides[place] = own[axis]
        factors.append(graph.view(convert(graph, value, dtype), whole, strides))
        first_free += len(free)
    terms, zero = apply(graph, "mul", *factors), graph.constant(0, dtype)
    combiner, rows = _combining(graph, "add", dtype), math.prod(call.shape)
    (sums,) = _totals(graph, [terms], [zero], rows, combiner, adjacent=False, product=True)
    return convert(graph, sums, call.dtype)


RULES: dict[str, Rule] = {f"reduce_{name}": _reduce_by_name for name in _COMBINED_BY}
RULES |= {f"cum{name}": _running_by_name for name in ("sum", "prod", "max", "min")}
RULES |= {
    "reduce": _reduce,
    "argmin": in_jax(lambda x, **params: _place_of("min", x, **params)),
    "argmax": in_jax(lambda x, **params: _place_of("max", x, **params)),
    "cumlogsumexp": in_jax(_running_log_sum_exp),
    "dot_general": _matrix_product,
}
