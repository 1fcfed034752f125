"""Giving each scratch buffer a place: in shared memory if it fits, and otherwise in the workspace.

Two buffers share bytes only if a barrier parts the last use of one from the first of the other.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from jaxga.kernel.graph import USUAL_TURNS
from jaxga.kernel.program import (
    Barrier,
    Buffer,
    Kind,
    Stage,
    Step,
    Switch,
    While,
    access,
    stages_in,
)

_ALIGNMENT = 16


class Life(NamedTuple):
    """How many barriers come before a buffer's first use, and before its last."""

    first: int
    last: int


@dataclass(frozen=True)
class Arena:
    """The offset of each buffer in one kind of memory, and the bytes that they need together."""

    offsets: dict[Buffer, int]
    bytes: int


def plan(steps: Sequence[Step], shared_bytes: int) -> tuple[Arena, Arena]:
    """Return the contents of one block's shared memory, and of its part of the workspace."""
    lives, loads = dict[Buffer, Life](), defaultdict[Buffer, float](float)
    _note_lives(steps, 0, lives)
    for stage, turns in stages_in(steps, USUAL_TURNS):
        for buffer, elements in stage.reads.items():
            loads[buffer.owner] += elements * turns
    logs = _logs(steps)
    wanted = [buffer for buffer in lives if buffer not in logs]
    shared = _packed(sorted(wanted, key=lambda b: (-b.bytes, b.number)), lives, shared_bytes)
    if len(shared.offsets) < len(wanted):
        busiest = sorted(wanted, key=lambda b: (-loads[b] / b.bytes, b.number))
        shared = _packed(busiest, lives, shared_bytes)
    spilled = sorted(lives.keys() - shared.offsets.keys(), key=lambda b: (-b.bytes, b.number))
    return shared, _packed(spilled, lives, float("inf"))


def _logs(steps: Sequence[Step]) -> set[Buffer]:
    """Return the buffers that an outermost loop adds to and never reads, such as a history.

    No thread waits for a store, so in shared memory they would only take room from other blocks.
    """
    loops = [step for step in steps if isinstance(step, While)]
    stages = [stage for stage, _ in stages_in(loops)]
    written = {buffer.owner for stage in stages for buffer in stage.writes}
    return written - {b.owner for stage in stages for b, loads in stage.reads.items() if loads}


def _note_lives(steps: Sequence[Step], time: int, lives: dict[Buffer, Life]) -> int:
    def use(buffers: Iterable[Buffer], time: int) -> None:
        for buffer in buffers:
            if buffer.kind is Kind.SCRATCH:
                lives[buffer] = Life(lives[buffer].first if buffer in lives else time, time)

    for step in steps:
        match step:
            case Barrier():
                time += 1
            case Stage():
                use(set.union(*access(step)), time)
            case While() | Switch():
                carried = lives.keys() & set.union(*access(step))
                for block in step.blocks:
                    time = _note_lives(block, time, lives)
                if isinstance(step, While):  # the next turn may read them again
                    use(carried, time - 1)
    return time


def _packed(buffers: Sequence[Buffer], lives: dict[Buffer, Life], room: float) -> Arena:
    """Give each buffer in turn the lowest offset that is free for all its life, if there is one."""
    taken: list[tuple[int, int, Life]] = []
    offsets = {}
    for buffer in buffers:
        life, size, offset = lives[buffer], buffer.bytes + -buffer.bytes % _ALIGNMENT, 0
        for start, stop, other in sorted(taken):
            if other.first <= life.last and life.first <= other.last and start < offset + size:
                offset = max(offset, stop)
        if offset + size <= room:
            offsets[buffer] = offset
            taken.append((offset, offset + size, life))
    return Arena(offsets, max((stop for _, stop, _ in taken), default=0))
