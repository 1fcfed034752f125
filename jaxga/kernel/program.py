"""A kernel as a list of steps that read and write buffers."""

import enum
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from jaxga.kernel.graph import Loop


class Kind(enum.Enum):
    REGISTER = enum.auto()  # a scalar of which every thread has its own, equal copy
    SCRATCH = enum.auto()  # an array in shared memory, or spilled to the workspace
    INPUT = enum.auto()
    OUTPUT = enum.auto()


@dataclass(eq=False)
class Buffer:
    """Where a value is stored. Once it is `merged` into another buffer, it is a name for that."""

    number: int
    size: int
    dtype: np.dtype
    kind: Kind
    merged: "Buffer | None" = None

    @property
    def name(self) -> str:
        return f"b{self.number}"

    @property
    def bytes(self) -> int:
        return self.size * self.dtype.itemsize

    @property
    def owner(self) -> "Buffer":
        return self if self.merged is None else self.merged.owner

    def at(self, index: object) -> str:
        return self.name if self.kind is Kind.REGISTER else f"{self.name}[{index}]"


@dataclass(eq=False)
class Stage:
    """Lines of C that run once for each `i` below `count`, in any order, or once in every thread.

    Attributes:
        reads: How many elements of each buffer it reads in all.
        writes: How many it writes. A buffer that it updates in part is among `reads` too.
        exchanges: The buffers of which one `i` may read another's element.
        work: About how many instructions it takes in all.
        product: Whether it sums the terms of a matrix product.
        copies: The buffer that it copies, if that is all that it does.
    """

    count: int | None
    lines: list[str] = field(default_factory=list)
    reads: dict[Buffer, float] = field(default_factory=dict)
    writes: dict[Buffer, float] = field(default_factory=dict)
    exchanges: set[Buffer] = field(default_factory=set)
    work: float = 0
    product: bool = False
    copies: Buffer | None = None


@dataclass(eq=False)
class While:
    """Runs `test`, then `body` and `test` again for as long as the register `condition` is true."""

    condition: Buffer
    test: list["Step"]
    body: list["Step"]
    origin: Loop

    @property
    def blocks(self) -> Sequence[list["Step"]]:
        return self.test, self.body


@dataclass(eq=False)
class Switch:
    """Runs the block that the register `condition` numbers."""

    condition: Buffer
    blocks: Sequence[list["Step"]]


class Barrier:
    """Every thread of the block waits here for the others."""


Step = Stage | While | Switch | Barrier


class Access(NamedTuple):
    reads: set[Buffer]
    writes: set[Buffer]


def walk(
    steps: Sequence[Step], usual_turns: int = 1, turns: float = 1
) -> Iterator[tuple[Step, float]]:
    """Yield every step, nested ones too, with how often it runs if loops take their usual turns."""
    for step in steps:
        yield step, turns
        if isinstance(step, While | Switch):
            loops = step.origin.turns(usual_turns) if isinstance(step, While) else 1
            for block in step.blocks:
                yield from walk(block, usual_turns, turns * loops)


def stages_in(steps: Sequence[Step], usual_turns: int = 1) -> list[tuple[Stage, float]]:
    """Like `walk`, for the stages alone."""
    return [(step, turns) for step, turns in walk(steps, usual_turns) if isinstance(step, Stage)]


def access(step: Step) -> Access:
    """Return all the buffers that a step reads and writes, as their owners."""
    found = Access(set(), set())
    for inner, _ in walk([step]):
        if isinstance(inner, Stage):
            found.reads.update(buffer.owner for buffer in inner.reads)
            found.writes.update(buffer.owner for buffer in inner.writes)
        elif isinstance(inner, While | Switch):
            found.reads.add(inner.condition.owner)
    return found
