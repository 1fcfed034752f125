"""Primitives that move elements to places which are known in advance."""

import itertools
import math
from collections.abc import Sequence
from typing import Any

from jax import Array, lax

from jaxga.kernel.builder import Builder, Call, Rule, strides_of
from jaxga.kernel.graph import Concatenate, Value
from jaxga.kernel.primitives.elementwise import convert
from jaxga.kernel.primitives.rewriting import in_jax

# A barrier asks XLA to store a value. The compiler decides that for itself.
_UNCHANGED = "squeeze copy device_put name optimization_barrier sharding_constraint stop_gradient"


def concatenate(graph: Builder, parts: Sequence[Value], rows: int) -> Value:
    parts = [part for part in parts if part.size]
    if len(parts) == 1:
        return parts[0]
    return graph.add(Concatenate(rows), parts, (sum(p.size for p in parts), parts[0].dtype))[0]


def _join(graph: Builder, call: Call) -> Value:
    axis = call.params["axis" if call.name == "stack" else "dimension"]
    return concatenate(graph, call.operands, math.prod(call.shape[:axis]))


def _cut(graph: Builder, call: Call) -> list[Value]:
    shape, axis = call.operand_shape, call.params["axis"]
    rows, width, step = math.prod(shape[:axis]), math.prod(shape[axis:]), strides_of(shape)[axis]
    widths = [int(length) * step for length in call.params.get("sizes", [1] * shape[axis])]
    return [
        graph.view(call.operands[0], (rows, own), (width, 1), end - own)
        for own, end in zip(widths, itertools.accumulate(widths), strict=True)
    ]


def _iota(graph: Builder, call: Call) -> Value:
    axis = call.params["dimension"]
    count = convert(graph, graph.count(call.shape[axis]), call.dtype)
    return graph.broadcast(count, (count.size,), call.shape, [axis])


def _broadcast(graph: Builder, call: Call) -> Value:
    axes = call.params["broadcast_dimensions"]
    return graph.broadcast(call.operands[0], call.operand_shape, call.shape, axes)


def _transpose(graph: Builder, call: Call) -> Value:
    axes = call.params["permutation" if call.name == "transpose" else "dimensions"]
    return graph.transpose(call.operands[0], call.operand_shape, axes) if axes else call.operands[0]


def _slice(graph: Builder, call: Call) -> Value:
    strides = strides_of(call.operand_shape)
    steps = call.params["strides"] or [1] * len(strides)
    offset = sum(int(a) * b for a, b in zip(call.params["start_indices"], strides, strict=True))
    stepped = [int(a) * b for a, b in zip(steps, strides, strict=True)]
    return graph.view(call.operands[0], call.shape, stepped, offset)


def _reverse(graph: Builder, call: Call) -> Value:
    strides, offset = strides_of(call.shape), 0
    for axis in call.params["dimensions"]:
        offset += (call.shape[axis] - 1) * strides[axis]
        strides[axis] *= -1
    return graph.view(call.operands[0], call.shape, strides, offset)


def _tile(graph: Builder, call: Call) -> Value:
    own = call.operand_shape
    shape = tuple(itertools.chain(*zip(call.params["reps"], own, strict=True)))
    return graph.broadcast(call.operands[0], own, shape, range(1, len(shape), 2))


def _pad(x: Array, filler: Array, *, padding_config: Any) -> Array:
    def filled(x: Array, axis: int, before: int, after: int) -> Array:
        first, last = (
            lax.broadcast(filler, (*x.shape[:axis], max(count, 0), *x.shape[axis + 1 :]))
            for count in (before, after)
        )
        return lax.concatenate([first, x, last], axis)

    for axis, (before, after, between) in enumerate(padding_config):
        if between and (length := x.shape[axis]):
            spaced = filled(lax.expand_dims(x, [axis + 1]), axis + 1, 0, between)
            x = lax.collapse(spaced, axis, axis + 2)
            x = lax.slice_in_dim(x, 0, length + (length - 1) * between, axis=axis)
        x = filled(x, axis, before, after)
        x = lax.slice_in_dim(x, max(-before, 0), x.shape[axis] + min(after, 0), axis=axis)
    return x


def _empty(graph: Builder, call: Call) -> Value:
    return graph.constant(0, call.dtype, math.prod(call.shape))


RULES: dict[str, Rule] = dict.fromkeys(_UNCHANGED.split(), lambda graph, call: call.operands)
RULES |= {
    "iota": _iota,
    "empty": _empty,
    "empty2": _empty,  # fills in what only another branch keeps for its gradient
    "broadcast_in_dim": _broadcast,
    "reshape": _transpose,
    "transpose": _transpose,
    "slice": _slice,
    "rev": _reverse,
    "tile": _tile,
    "concatenate": _join,
    "stack": _join,
    "split": _cut,
    "unstack": _cut,
    "pad": in_jax(_pad),
}
