"""Primitives that read or write at places which the data choose, as `take` and `put`."""

import functools
import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import Primitive

from jaxga.kernel.builder import Builder, Call, Rule, Shape, strides_of
from jaxga.kernel.graph import Put, Take, Value
from jaxga.kernel.primitives.rewriting import in_jax

_STORE = "{0} = {1};"
_ATOMICS = {
    "add": "add_atomically(&{0}, {1});",
    "min": "atomicMin(&{0}, {1});",
    "max": "atomicMax(&{0}, {1});",
}
_Mode = lax.GatherScatterMode

_take_p, _put_p = Primitive("take"), Primitive("put")
_take_p.def_abstract_eval(lambda x, places: x.update(shape=places.shape))
_put_p.def_abstract_eval(lambda x, places, updates, statement: x)


def take(x: Array, places: Array) -> Array:
    """Return the elements at flat places, which must be in range."""
    return _take_p.bind(x, places)


def put(x: Array, places: Array, updates: Array, statement: str = _STORE) -> Array:
    """Return `x` with updates at flat places that all differ. Those out of range are dropped."""
    return _put_p.bind(x, places, updates, statement=statement)


def positions(shape: Shape, strides: Mapping[int, int]) -> Array:
    """Return, for each element, the sum of its indices along some axes times their strides."""
    terms = (
        lax.mul(lax.broadcasted_iota(np.int32, shape, axis), np.int32(stride))
        for axis, stride in strides.items()
        if shape[axis] > 1
    )
    return functools.reduce(lax.add, terms, lax.full(shape, 0, np.int32))


class _Windows(NamedTuple):
    """The dimension numbers of a gather or a scatter, which mean the same under other names."""

    window_axes: Sequence[int]  # of the gathered or scattered array
    collapsed_axes: Sequence[int]  # of the operand, as are the next two
    indexed_axes: Sequence[int]
    batch_axes: Sequence[int]
    batch_axes_of_starts: Sequence[int]

    def spanned_axes(self, rank: int) -> list[int]:
        return [a for a in range(rank) if a not in (*self.collapsed_axes, *self.batch_axes)]

    def places(
        self, operand: Shape, starts: Array, window: Sequence[int], shape: Shape
    ) -> tuple[Array, Array]:
        """Return each element's flat place, clamped, and whether its window needed no clamping."""
        strides, batch = strides_of(operand), starts.shape[:-1]
        batch_strides = [strides[axis] for axis in self.batch_axes]
        corners = positions(batch, dict(zip(self.batch_axes_of_starts, batch_strides, strict=True)))
        inside = lax.full(batch, True)
        for column, axis in enumerate(self.indexed_axes):
            start = lax.index_in_dim(starts, column, len(batch), keepdims=False)
            clamped = _clamped(start, operand[axis] - window[axis])
            inside = lax.bitwise_and(inside, lax.eq(start, clamped))
            corners = lax.add(corners, _times(clamped, strides[axis]))
        outer = [axis for axis in range(len(shape)) if axis not in self.window_axes]
        steps = [strides[axis] for axis in self.spanned_axes(len(operand))]
        within = positions(shape, dict(zip(self.window_axes, steps, strict=True)))
        corners, inside = (lax.broadcast_in_dim(x, shape, outer) for x in (corners, inside))
        return lax.add(corners, within), inside


def _clamped(start: Array, most: int) -> Array:
    most = min(most, np.iinfo(start.dtype).max)
    return lax.clamp(np.zeros((), start.dtype), start, np.array(most, start.dtype))


def _times(index: Array, stride: int) -> Array:
    index = lax.convert_element_type(index, np.int32)
    return index if stride == 1 else lax.mul(index, np.int32(stride))


def _window_at(operand: Shape, starts: Sequence[Array], window: Shape) -> Array:
    strides = strides_of(operand)
    corner = (
        _times(_clamped(start, length - own), stride)
        for start, length, own, stride in zip(starts, operand, window, strides, strict=True)
        if length > own
    )
    places = positions(window, dict(enumerate(strides)))
    return lax.add(places, functools.reduce(lax.add, corner, jnp.int32(0)))


def _dynamic_slice(x: Array, *starts: Array, slice_sizes: Shape, **_: Any) -> Array:
    return take(x, _window_at(x.shape, starts, slice_sizes))


def _dynamic_update_slice(x: Array, update: Array, *starts: Array) -> Array:
    if update.shape == x.shape:
        return update
    return put(x, _window_at(x.shape, starts, update.shape), update)


def _gather(graph: Builder, call: Call) -> Any:
    def gather(x: Array, starts: Array, *, mode: Any, fill_value: Any, **params: Any) -> Array:
        windows = _Windows(*params["dimension_numbers"])
        places, inside = windows.places(x.shape, starts, params["slice_sizes"], call.shape)
        taken = take(x, places)
        if mode != _Mode.FILL_OR_DROP:
            return taken
        return lax.select(inside, taken, lax.full(call.shape, fill_value, x.dtype))

    return in_jax(gather)(graph, call)


def _scatter(kind: str, x: Array, starts: Array, updates: Array, **params: Any) -> Array:
    if not updates.size:
        return x
    windows = _Windows(*params["dimension_numbers"])
    lengths = [updates.shape[axis] for axis in windows.window_axes]
    spans = dict(zip(windows.spanned_axes(x.ndim), lengths, strict=True))
    window = [spans.get(axis, 1) for axis in range(x.ndim)]
    places, inside = windows.places(x.shape, starts, window, updates.shape)
    if params["mode"] != _Mode.CLIP:
        places = lax.select(inside, places, lax.full_like(places, -1))
    alone = math.prod(starts.shape[:-1]) == 1  # the last axis is empty if no axis is indexed
    unique = alone or (params["unique_indices"] and params["mode"] != _Mode.CLIP)
    if params["update_jaxpr"] is None:
        return put(x, places, updates) if unique else _put_the_last(x, places, updates)
    if kind in _ATOMICS and x.dtype.kind in "iu" and x.dtype.itemsize >= 4:
        return put(x, places, updates, _ATOMICS[kind])

    def combine(old: Array, new: Array) -> Array:
        return jax.core.eval_jaxpr(params["update_jaxpr"], params["update_consts"], old, new)[0]

    places, updates = places.ravel(), updates.ravel()
    if unique:
        return _combine_at(jax.vmap(combine), x, places, updates)
    return _combine_in_order(jax.vmap(combine), x, places, updates)


def _put_the_last(x: Array, places: Array, updates: Array) -> Array:
    """Of several updates for one place the last wins, whichever thread comes first."""
    numbers = lax.iota(np.int32, updates.size)
    last = put(lax.full(x.shape, -1, np.int32), places, numbers, _ATOMICS["max"])
    return lax.select(last < 0, x, take(updates, lax.max(last, np.int32(0))))


def _combine_at(combine: Callable[..., Array], x: Array, places: Array, updates: Array) -> Array:
    return put(x, places, combine(take(x, lax.max(places, np.int32(0))), updates))


def _combine_in_order(
    combine: Callable[..., Array], x: Array, places: Array, updates: Array
) -> Array:
    """Each place takes its updates one in each turn, because a float atomic has no fixed order."""
    numbers = lax.iota(np.int32, updates.size)

    def turn(carry: tuple[Array, Array]) -> tuple[Array, Array]:
        x, waiting = carry
        first = put(lax.full(x.shape, updates.size, np.int32), waiting, numbers, _ATOMICS["min"])
        due = take(first, lax.max(waiting, np.int32(0))) == numbers
        x = _combine_at(combine, x, jnp.where(due, waiting, -1), updates)
        return x, jnp.where(due, -1, waiting)

    return lax.while_loop(lambda carry: carry[1].max() >= 0, turn, (x, places))[0]


def _take(graph: Builder, call: Call) -> Value:
    return graph.add(Take(), call.operands, (call.operands[1].size, call.dtype))[0]


def _put(graph: Builder, call: Call) -> Value:
    x, places, _ = call.operands
    if not places.size:
        return x
    return graph.add(Put(call.params["statement"]), call.operands, (x.size, x.dtype))[0]


RULES: dict[str, Rule] = {
    "take": _take,
    "put": _put,
    "dynamic_slice": in_jax(_dynamic_slice),
    "dynamic_update_slice": in_jax(_dynamic_update_slice),
    "gather": _gather,
    "scatter": in_jax(functools.partial(_scatter, "set")),
} | {
    f"scatter-{kind}": in_jax(functools.partial(_scatter, kind))
    for kind in ("add", "sub", "mul", "min", "max")
}
