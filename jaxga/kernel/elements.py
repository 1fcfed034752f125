"""Writing the C that computes one element of a value, from those that are stored."""

import contextlib
import itertools
import math
from collections import ChainMap
from collections.abc import Hashable, Iterator, Mapping, Sequence

import numpy as np

from jaxga.kernel.graph import (
    Combiner,
    Concatenate,
    Constant,
    Count,
    Elementwise,
    Node,
    Reduce,
    Take,
    Value,
    View,
)
from jaxga.kernel.indices import Index
from jaxga.kernel.program import Buffer, Stage
from jaxga.kernel.scalars import UINT32, c_type


class Writer:
    """Adds lines to one stage, and notes what they read and write."""

    def __init__(self, count: int | None, homes: Mapping[Value, Buffer]) -> None:
        self.stage, self.index = Stage(count), Index.of("i", count or 1)
        self._homes, self._times = homes, float(count or 1)
        self._known: ChainMap[Hashable, str] = ChainMap()
        self._names = (f"v{number}" for number in itertools.count())

    def line(self, text: str, cost: int = 1) -> None:
        self.stage.lines.append("  " * (len(self._known.maps) - 1) + text)
        self.stage.work += cost * self._times

    def let(self, dtype: np.dtype, expression: str, cost: int = 1) -> str:
        """Return a constant that holds the expression, which must have no variable in it."""
        if (dtype, expression) not in self._known:
            name = self._known[dtype, expression] = next(self._names)
            self.line(f"const {c_type(dtype)} {name} = {expression};", cost)
        return self._known[dtype, expression]

    def variable(self, dtype: np.dtype, start: str = "0") -> str:
        name = next(self._names)
        self.line(f"{c_type(dtype)} {name} = {start};", cost=0)
        return name

    @contextlib.contextmanager
    def block(self, head: str, times: float = 1) -> Iterator[None]:
        """Open a loop or a condition whose lines run so many times for each time that it does."""
        self.line(f"{head.rstrip()} {{".lstrip(), cost=bool(head))
        outer = self._known, self._times
        self._known, self._times = self._known.new_child(), self._times * times
        yield
        self._known, self._times = outer
        self.line("}", cost=0)

    @contextlib.contextmanager
    def counting(self, start: object, stop: int, step: int = 1) -> Iterator[Index]:
        name = next(self._names)
        head = f"for (u32 {name} = {start}; {name} < {stop}; {name} += {step})"
        with self.block(head, math.ceil(stop / step)):
            yield Index.of(name, stop)

    def place(self, expression: str, extent: int) -> Index:
        return Index.of(self._named(expression), extent)

    def store(self, buffer: Buffer, index: Index, text: str, form: str = "{0} = {1};") -> None:
        self.stage.writes[buffer] = self._times
        self.line(form.format(buffer.at(index), text))

    def element(self, value: Value, index: Index) -> str:
        """Return a name or a literal for one element."""
        index = Index() if value.size == 1 else index
        if (value, index) not in self._known:
            if value in self._homes:
                self._known[value, index] = self._load(self._homes[value], index)
            else:
                self.compute(value.node, index)
        return self._known[value, index]

    def compute(self, node: Node, index: Index) -> None:
        """Make an element of each result known, even if the results are stored."""
        operands, dtype = node.operands, node.results[0].dtype
        match node.operation:
            case Constant(text):
                texts = [text]
            case Count():
                texts = [self.let(dtype, str(index), cost=0)]
            case Elementwise(template, cost):
                given = [self.element(operand, index) for operand in operands]
                texts = [self.let(dtype, template.format(*given), cost)]
            case View() as view:
                texts = [self.element(operands[0], self._viewed(view, index))]
            case Take():
                place = self.place(self.element(operands[1], index), operands[0].size)
                texts = [self.element(operands[0], place)]
            case Concatenate(rows):
                texts = [self._joined(node, rows, index)]
            case Reduce():
                texts = self.totals(node, index, lane=0)
            case other:
                raise AssertionError(f"{other} is never computed where it is read")
        self._known.update(((v, index), text) for v, text in zip(node.results, texts, strict=True))

    def totals(self, node: Node, row: Index, lane: object) -> list[str]:
        """Return variables with the totals of the elements of a row that fall to one lane."""
        reduce = node.operation
        assert isinstance(reduce, Reduce)
        arrays, starts = node.operands[: len(node.results)], node.operands[len(node.results) :]
        totals = [self.variable(start.dtype, self.element(start, Index())) for start in starts]
        self.stage.product |= reduce.product
        with self.counting(lane, reduce.length, reduce.lanes) as column:
            given = [self.element(array, row * reduce.length + column) for array in arrays]
            self.combine(reduce.combiner, totals, totals, given)
        return totals

    def combine(
        self, combiner: Combiner, into: Sequence[str], first: Sequence[str], second: Sequence[str]
    ) -> None:
        """Assign to some variables what the combiner makes of two lists of expressions."""
        with self.block(""):
            for parameter, text in zip(combiner.parameters, [*first, *second], strict=True):
                self._known[parameter, Index()] = self.variable(parameter.dtype, text)
            combined = [self.element(value, Index()) for value in combiner.region.results]
            for variable, text in zip(into, combined, strict=True):
                self.line(f"{variable} = {text};", cost=0)

    def _named(self, expression: str) -> str:
        return self.let(UINT32, expression, cost=0 if expression.isidentifier() else 2)

    def _load(self, buffer: Buffer, index: Index) -> str:
        self.stage.reads[buffer] = self.stage.reads.get(buffer, 0) + self._times
        if index != self.index:
            self.stage.exchanges.add(buffer)
        return self.let(buffer.dtype, buffer.at(index))

    def _viewed(self, view: View, index: Index) -> Index:
        source, inner = Index(view.offset), math.prod(view.shape)
        for length, stride in zip(view.shape, view.strides, strict=True):
            inner //= length
            if stride:
                source += index.quotient(inner, self._named).remainder(length, self._named) * stride
        return source

    def _joined(self, node: Node, rows: int, index: Index) -> str:
        width = node.size // rows
        row = index.quotient(width, self._named) if rows > 1 else Index()
        column = index.remainder(width, self._named) if rows > 1 else index
        stops = itertools.accumulate(part.size // rows for part in node.operands)
        reached = [
            (part, stop - part.size // rows, stop)
            for part, stop in zip(node.operands, stops, strict=True)
            if column.least < stop and column.most >= stop - part.size // rows
        ]
        if len(reached) == 1:
            part, start, stop = reached[0]
            return self.element(part, row * (stop - start) + column + Index(-start))
        result, chosen = self.variable(node.results[0].dtype), self._named(str(column))
        for number, (part, start, stop) in enumerate(reached, 1):
            test, own = f"if ({chosen} < {stop})" * (number < len(reached)), stop - start
            with self.block(f"{'else ' * (number > 1)}{test}", own / width):
                within = self.place(f"{chosen} - {start}" if start else chosen, own)
                self.line(f"{result} = {self.element(part, row * own + within)};", cost=0)
        return result
