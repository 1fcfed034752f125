"""Turning a jaxpr into a graph, with calls inlined and no operation made twice."""

import math
from collections import ChainMap
from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import jax
import numpy as np
from jax.extend.core import Literal

from jaxga.kernel import scalars
from jaxga.kernel.graph import (
    Argument,
    Combiner,
    Constant,
    Count,
    Node,
    Operation,
    Refusal,
    Region,
    Unfusable,
    Value,
    View,
)

Shape = tuple[int, ...]
_MOST_ELEMENTS = 2**31 - 1  # indices have 32 bits


@dataclass(frozen=True)
class Call:
    """One use of a primitive, with JAX's types of what it is given and of what it makes."""

    primitive: Any
    operands: tuple[Value, ...]
    params: Mapping[str, Any]
    given: tuple[Any, ...]
    made: tuple[Any, ...]

    @property
    def name(self) -> str:
        return self.primitive.name

    @property
    def operand_shape(self) -> Shape:
        """The shape of the first operand."""
        return self.given[0].shape

    @property
    def shape(self) -> Shape:
        """The shape of the first result."""
        return self.made[0].shape

    @property
    def dtype(self) -> np.dtype:
        """The element type of the first result."""
        return scalars.element_type(self.made[0].dtype)


Rule = Callable[["Builder", Call], Value | Sequence[Value]]


class Builder:
    """Adds nodes to the region that is open.

    Attributes:
        data: The arrays that the jaxprs close over. They become the last arguments of the kernel,
            so that its source does not depend on them.
    """

    def __init__(self, rules: Mapping[str, Rule], arguments: int) -> None:
        self.data: list[Any] = []
        self._rules, self._arguments = rules, arguments
        self._region = Region()
        self._known: ChainMap[Hashable, Node] = ChainMap()
        self._combiners: dict[Hashable, Combiner] = {}

    def add(
        self, operation: Operation, operands: Sequence[Value], *results: tuple[int, np.dtype]
    ) -> tuple[Value, ...]:
        """Return the results of an operation, given the size and type of each."""
        if any(size > _MOST_ELEMENTS for size, _ in results):
            raise Unfusable("an array of one run has 2**31 elements or more")
        key = operation, tuple(operands), results
        if key not in self._known:
            self._known[key] = node = unplaced(operation, operands, *results)
            self.place(node)
        return self._known[key].results

    def place(self, node: Node) -> None:
        self._region.nodes.append(node)

    def region(self, build: Callable[[], Sequence[Value]]) -> Region:
        """Return the region of the nodes that `build` adds, with the results that it returns."""
        outer = self._region, self._known
        self._region, self._known = region, _ = Region(), self._known.new_child()
        try:
            region.results = tuple(build())
        finally:
            self._region, self._known = outer
        return region

    def combiner(
        self, name: Hashable, dtypes: Sequence[np.dtype], combine: Callable[..., Sequence[Value]]
    ) -> Combiner:
        """Return one combiner for each name and types, so that equal reductions are found equal."""
        if (key := (name, *dtypes)) not in self._combiners:
            parameters = unplaced(Argument(-1), (), *[(1, dtype) for dtype in dtypes] * 2).results
            outer, self._known = self._known, ChainMap()
            try:
                region = self.region(lambda: combine(*parameters))
            finally:
                self._known = outer
            self._combiners[key] = Combiner(parameters, region)
        return self._combiners[key]

    def argument(self, position: int, aval: Any) -> Value:
        def added() -> Sequence[Value]:
            return self.add(Argument(position), (), (aval.size, scalars.element_type(aval.dtype)))

        return self._or_refusal(added, 1)[0]

    def constant(self, value: Any, dtype: np.dtype, size: int = 1) -> Value:
        return self.add(Constant(scalars.literal(value, dtype), float(value)), (), (size, dtype))[0]

    def count(self, size: int) -> Value:
        return self.add(Count(), (), (size, scalars.INT32))[0]

    def view(self, value: Value, shape: Shape, strides: Sequence[int], offset: int = 0) -> Value:
        size, axes = math.prod(shape), list[tuple[int, int]]()
        for length, stride in zip(shape, strides, strict=True):
            if axes and axes[-1][1] == length * stride:  # the two axes read as one
                axes[-1] = axes[-1][0] * length, stride
            elif length != 1:
                axes.append((length, stride))
        if size == value.size and offset == 0 and axes in ([], [(size, 1)]):
            return value
        if size == 0:
            return self.constant(0, value.dtype, 0)
        if isinstance(value.node.operation, Constant):
            return self.add(value.node.operation, (), (size, value.dtype))[0]
        lengths, steps = zip(*axes, strict=True) if axes else ((), ())
        return self.add(View(lengths, steps, offset), [value], (size, value.dtype))[0]

    def broadcast(self, value: Value, own: Shape, shape: Shape, axes: Sequence[int]) -> Value:
        """Return an array of shape `own` spread over `shape`, in which it has the given axes."""
        steps = {
            axis: step for axis, step, n in zip(axes, strides_of(own), own, strict=True) if n > 1
        }
        return self.view(value, shape, [steps.get(axis, 0) for axis in range(len(shape))])

    def transpose(self, value: Value, own: Shape, axes: Sequence[int]) -> Value:
        steps = strides_of(own)
        return self.view(value, tuple(own[axis] for axis in axes), [steps[axis] for axis in axes])

    def inline(self, closed: Any, operands: Sequence[Value]) -> list[Value]:
        """Add the operations of a jaxpr, and return its results."""
        jaxpr = getattr(closed, "jaxpr", closed)
        values = dict(zip(jaxpr.invars, operands, strict=True))
        values |= zip(jaxpr.constvars, map(self._datum, getattr(closed, "consts", ())), strict=True)

        def read(atom: Any) -> Value:
            if not isinstance(atom, Literal):
                return values[atom]
            aval: Any = atom.aval
            if aval.shape:
                return self._datum(atom.val)
            return self._or_refusal(
                lambda: self.constant(atom.val, scalars.element_type(aval.dtype)), 1
            )[0]

        for equation in jaxpr.eqns:
            given, made = (
                tuple(atom.aval for atom in atoms) for atoms in (equation.invars, equation.outvars)
            )
            inputs = tuple(map(read, equation.invars))
            call = Call(equation.primitive, inputs, equation.params, given, made)
            with equation.ctx.manager:  # the settings of its trace, such as the form of Threefry
                values |= zip(equation.outvars, self._results(call), strict=True)
        return list(map(read, jaxpr.outvars))

    def _results(self, call: Call) -> Sequence[Value]:
        def translated() -> Value | Sequence[Value]:
            for operand in call.operands:
                if isinstance(operand.node.operation, Refusal):
                    raise Unfusable(operand.node.operation.cause)
            for aval in call.made:
                scalars.element_type(aval.dtype)
            if not any(aval.size for aval in call.made):
                return [self.constant(0, scalars.element_type(a.dtype), 0) for a in call.made]
            if "callback" in call.name:
                raise Unfusable("it calls back to Python")
            if call.name not in self._rules:
                raise Unfusable(f"the primitive {call.name} has no translation")
            return self._rules[call.name](self, call)

        return self._or_refusal(translated, len(call.made))

    def _datum(self, array: Any) -> Value:
        known = (place for place, datum in enumerate(self.data) if datum is array)
        if (place := next(known, len(self.data))) == len(self.data):
            self.data.append(array)
        return self.argument(self._arguments + place, jax.typeof(array))

    @staticmethod
    def _or_refusal(build: Callable[[], Value | Sequence[Value]], count: int) -> Sequence[Value]:
        try:
            results = build()
        except Unfusable as cause:
            return unplaced(Refusal(str(cause)), (), *[(1, scalars.BOOL)] * count).results
        return [results] if isinstance(results, Value) else results


def unplaced(
    operation: Operation, operands: Sequence[Value], *results: tuple[int, np.dtype]
) -> Node:
    node = Node(operation, tuple(operands))
    node.results = tuple(Value(size, dtype, node) for size, dtype in results)
    return node


def strides_of(shape: Shape) -> list[int]:
    return [math.prod(shape[axis + 1 :]) for axis in range(len(shape))]
