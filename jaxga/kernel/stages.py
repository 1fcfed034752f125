"""Turning a graph into steps, in an order that one thread could follow."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from jaxga.kernel import storage
from jaxga.kernel.elements import Writer
from jaxga.kernel.graph import (
    WARP,
    Accumulate,
    Argument,
    Branch,
    Loop,
    Node,
    Put,
    Reduce,
    Region,
    Value,
)
from jaxga.kernel.indices import Index
from jaxga.kernel.program import Buffer, Kind, Stage, Step, Switch, While


class Stages:
    """The steps of a function, and all their buffers.

    Attributes:
        inputs: For each buffer that is read from an argument, the position of that argument.
        outputs: A buffer for each result.
    """

    def __init__(self, root: Region) -> None:
        self.buffers: list[Buffer] = []
        self.inputs: dict[Buffer, int] = {}
        self._homes: dict[Value, Buffer] = {}
        self._stages = storage.stages_of(root)
        self.outputs = [self._buffer(v.size, v.dtype, Kind.OUTPUT) for v in root.results]
        self.steps = self._deliver(root, self.outputs)

    def _buffer(self, size: int, dtype: np.dtype, kind: Kind | None = None) -> Buffer:
        kind = kind or (Kind.REGISTER if size == 1 else Kind.SCRATCH)
        self.buffers.append(Buffer(len(self.buffers), size, dtype, kind))
        return self.buffers[-1]

    def _house(self, values: Sequence[Value], kind: Kind | None = None) -> list[Buffer]:
        """Give values the buffers from which they are read from now on."""
        self._homes |= {value: self._buffer(value.size, value.dtype, kind) for value in values}
        return [self._homes[value] for value in values]

    def _deliver(self, region: Region, buffers: Sequence[Buffer]) -> list[Step]:
        """Return the steps of a region that leaves its results in these buffers."""
        for node in region.nodes:
            if isinstance(node.operation, Argument):
                self.inputs[self._house(node.results, Kind.INPUT)[0]] = node.operation.position
        steps = [step for nodes in self._stages[region] for step in self._steps(nodes)]
        return [*steps, *map(self._fill, buffers, region.results)]

    def _steps(self, nodes: list[Node]) -> Iterator[Step]:
        node = nodes[0]
        match node.operation:
            case _ if storage.is_lazy(node):
                yield self._side_by_side(nodes)
            case Reduce() as reduce:
                yield self._reduce(node, reduce)
            case Accumulate() as accumulate:
                yield self._accumulate(node, accumulate)
            case Put(statement):
                (result,) = self._house(node.results, Kind.SCRATCH)
                yield self._fill(result, node.operands[0])
                yield self._put(result, statement, *node.operands[1:])
            case Loop() as loop:
                yield from self._loop(node, loop)
            case Branch(cases):
                condition, results = (
                    self._buffer(1, node.operands[0].dtype),
                    self._house(node.results),
                )
                yield self._fill(condition, node.operands[0])
                yield Switch(condition, [self._deliver(case, results) for case in cases])

    def _loop(self, node: Node, loop: Loop) -> Iterator[Step]:
        carries = self._house(node.results)
        yield from map(self._fill, carries, node.operands)
        condition = self._buffer(1, loop.test.results[0].dtype)
        # Through other buffers, because a new carry may be made from any old one.
        coming = [self._buffer(carry.size, carry.dtype) for carry in carries]
        test, body = self._deliver(loop.test, [condition]), self._deliver(loop.body, coming)
        for carry, new, value in zip(carries, coming, node.results, strict=True):
            self._homes[value] = new
            body.append(self._fill(carry, value))
            self._homes[value] = carry
        yield While(condition, test, body, loop)

    def _fill(self, buffer: Buffer, value: Value) -> Stage:
        writer = Writer(None if buffer.kind is Kind.REGISTER else buffer.size, self._homes)
        writer.store(buffer, writer.index, writer.element(value, writer.index))
        writer.stage.copies = self._homes.get(value)
        return writer.stage

    def _side_by_side(self, nodes: list[Node]) -> Stage:
        writer = Writer(None if nodes[0].size == 1 else nodes[0].size, self._homes)
        for node in nodes:
            writer.compute(node, writer.index)
        # Every load comes before any store, so a result can take the place of an operand.
        values = [value for node in nodes for value in node.results]
        for buffer, value in zip(self._house(values), values, strict=True):
            writer.store(buffer, writer.index, writer.element(value, writer.index))
        return writer.stage

    def _put(self, result: Buffer, statement: str, places: Value, updates: Value) -> Stage:
        writer = Writer(places.size, self._homes)
        place = writer.place(writer.element(places, writer.index), 2**32)
        with writer.block(f"if ({place} < {result.size})"):
            writer.store(result, place, writer.element(updates, writer.index), statement)
        writer.stage.reads[result] = 0
        return _exchanging(writer.stage)

    def _in_teams(self, rows: int, lanes: int) -> tuple[Writer, Index, str]:
        """Return a writer with `lanes` threads for each row, the row, and whether it is a real one.

        Whole warps must shuffle together, so the threads past the last row repeat that row.
        """
        writer = Writer(WARP * math.ceil(rows * lanes / WARP), self._homes)
        row = writer.place(f"least<u32>(i / {lanes}, {rows - 1})", rows)
        return writer, row, f"i < {rows * lanes}"

    def _reduce(self, node: Node, reduce: Reduce) -> Stage:
        writer, row, real = self._in_teams(node.size, reduce.lanes)
        totals = writer.totals(node, row, lane=f"i % {reduce.lanes}")
        for distance in _doublings(reduce.lanes):
            others = [f"from_lane({total}, i ^ {distance})" for total in totals]
            writer.combine(reduce.combiner, totals, totals, others)
        with writer.block(f"if (i % {reduce.lanes} == 0 && {real})", 1 / reduce.lanes):
            for buffer, total in zip(self._house(node.results, Kind.SCRATCH), totals, strict=True):
                writer.store(buffer, row, total)
        return _exchanging(writer.stage)

    def _accumulate(self, node: Node, accumulate: Accumulate) -> Stage:
        length, lanes, combiner = accumulate.length, accumulate.lanes, accumulate.combiner
        writer, row, real = self._in_teams(node.size // length, lanes)
        (values,), (result,) = node.operands, self._house(node.results, Kind.SCRATCH)
        before = writer.variable(values.dtype)
        with writer.counting(0, length, lanes) as start:
            own = f"{start} + i % {lanes}"
            index = row * length + writer.place(f"least<u32>({own}, {length - 1})", length)
            total = writer.variable(values.dtype, writer.element(values, index))
            for distance in _doublings(lanes):
                lower = writer.variable(values.dtype, f"from_lane({total}, i - {distance})")
                with writer.block(f"if (i % {lanes} >= {distance})"):
                    writer.combine(combiner, [total], [lower], [total])
            with writer.block(f"if ({start} > 0)"):
                writer.combine(combiner, [total], [before], [total])
            with writer.block(f"if ({own} < {length} && {real})"):
                writer.store(result, index, total)
            last = f"from_lane({total}, i | {lanes - 1})" if lanes > 1 else total
            writer.line(f"{before} = {last};")
        return _exchanging(writer.stage)


def _doublings(lanes: int) -> list[int]:
    return [1 << power for power in range(lanes.bit_length() - 1)]


def _exchanging(stage: Stage) -> Stage:
    """Return a stage whose threads do not write the elements that they are numbered by."""
    stage.exchanges.update(stage.reads)
    return stage
