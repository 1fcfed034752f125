"""The form in which a function is compiled: a graph of a dozen kinds of operation on flat arrays.

An array has a size and no shape, so a reshape is no operation at all.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np

WARP = 32
USUAL_TURNS = 64  # of a loop whose length is not known


class Unfusable(Exception):
    """A function cannot run as one kernel. The message says why."""


@dataclass(frozen=True)
class Argument:
    """An input of the kernel."""

    position: int


@dataclass(frozen=True)
class Constant:
    """The same C literal in every element."""

    text: str
    value: float = field(compare=False)


@dataclass(frozen=True)
class Count:
    """Element i is i."""


@dataclass(frozen=True)
class Elementwise:
    """A C expression with a field for each operand, and about how many instructions it takes."""

    template: str
    cost: int


@dataclass(frozen=True)
class View:
    """A strided reading of the operand: a broadcast, a transpose, a slice or a reversal."""

    shape: tuple[int, ...]
    strides: tuple[int, ...]
    offset: int


@dataclass(frozen=True)
class Concatenate:
    """Each of `rows` rows is that row of the first operand, then of the second, and so on."""

    rows: int


@dataclass(frozen=True)
class Take:
    """The elements of the first operand at the second's places, which are all in range."""


@dataclass(frozen=True)
class Put:
    """The first operand after `statement` puts the third at those of the second's places in range.

    The statement is a store if no two places are equal, and otherwise an atomic on integers.
    """

    statement: str


@dataclass(frozen=True)
class Combiner:
    """A function of scalars: from the totals so far and the next elements to the new totals."""

    parameters: tuple["Value", ...]
    region: "Region"


@dataclass(frozen=True)
class Reduce:
    """The total of each row. The operands are the arrays, then the totals to start from.

    `lanes` threads of a warp share a row. `product` marks the sums of a matrix product.
    """

    length: int
    lanes: int
    combiner: Combiner
    product: bool = False


@dataclass(frozen=True)
class Accumulate:
    """The running total along each row."""

    length: int
    lanes: int
    combiner: Combiner


@dataclass(eq=False)
class Loop:
    """The results start as the operands, and become those of `body` for as long as `test` holds.

    Both regions read the loop's own results.
    """

    test: "Region"
    body: "Region"

    def turns(self, otherwise: int) -> float:
        """Return the constant that a counter is compared with, if there is one."""
        match self.test.results[0].node:
            case Node(Elementwise("{0} < {1}"), (counter, Value(node=Node(Constant(value=limit))))):
                return max(limit, 1) if counter.dtype.kind in "iu" else otherwise
        return otherwise


@dataclass(eq=False)
class Branch:
    """The results of the region that the operand numbers."""

    cases: tuple["Region", ...]


@dataclass(frozen=True)
class Refusal:
    """Stands for what cannot be translated, which matters only if a result depends on it."""

    cause: str


Operation = (
    Argument | Constant | Count | Elementwise | View | Concatenate | Take
    | Put | Reduce | Accumulate | Loop | Branch | Refusal
)  # fmt: skip


@dataclass(eq=False)
class Value:
    """A flat array."""

    size: int
    dtype: np.dtype
    node: "Node" = field(repr=False)


@dataclass(eq=False)
class Node:
    """An operation with its operands and results."""

    operation: Operation
    operands: tuple[Value, ...]
    results: tuple[Value, ...] = ()

    @property
    def size(self) -> int:
        return self.results[0].size

    @property
    def regions(self) -> tuple["Region", ...]:
        match self.operation:
            case Loop(test, body):
                return test, body
            case Branch(cases):
                return cases
        return ()

    def inputs(self) -> Iterator[Value]:
        """Yield the operands, and all that is read inside the regions."""
        yield from self.operands
        for region in self.regions:
            yield from region.results
            for node in region.nodes:
                yield from node.inputs()


@dataclass(eq=False)
class Region:
    """Nodes in an order in which they can run. They may read the values of enclosing regions."""

    nodes: list[Node] = field(default_factory=list)
    results: tuple[Value, ...] = ()
