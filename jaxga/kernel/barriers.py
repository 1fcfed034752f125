"""Ordering the steps so that few barriers are needed, and putting those in.

Stages that do not depend on each other through memory share a level, with no barrier between them.
Stages take the even levels. Loops and switches take the odd ones, and have barriers of their own.
Every block of steps ends with all its reads and writes done.
"""

import itertools
from collections import defaultdict
from collections.abc import Iterator, Sequence

from jaxga.kernel.program import Access, Barrier, Buffer, Kind, Stage, Step, Switch, While, access

_SHARED_BY_THREADS = (Kind.SCRATCH, Kind.OUTPUT)


def with_barriers(steps: Sequence[Step]) -> list[Step]:
    for step in steps:
        if isinstance(step, While | Switch):
            for block in step.blocks:
                block[:] = with_barriers(block)
    accesses = {step: access(step) for step in steps}
    levels, ordered = _levels(accesses), list[Step]()
    for level, group in itertools.groupby(
        sorted(steps, key=levels.__getitem__), levels.__getitem__
    ):
        ordered += (together := list(group))
        touched = (buffer for step in together for buffer in itertools.chain(*accesses[step]))
        if level % 2 == 0 and any(buffer.kind in _SHARED_BY_THREADS for buffer in touched):
            ordered.append(Barrier())
    return ordered


def _levels(accesses: dict[Step, Access]) -> dict[Step, int]:
    """Put each step as early as it can go; then those that fill memory as late as they can."""
    levels, followers = dict[Step, int](), defaultdict(list)
    for step, earlier in _dependencies(accesses):
        least = max((levels[other] + gap for other, gap in earlier), default=0)
        levels[step] = least + (least % 2 == isinstance(step, Stage))
        for other, gap in earlier:
            followers[other].append((step, gap))
    for step, (reads, writes) in reversed(accesses.items()):
        if isinstance(step, Stage) and followers[step] and _bytes(writes) > _bytes(reads):
            most = min(levels[other] - gap for other, gap in followers[step])
            levels[step] = most - most % 2
    return levels


def _dependencies(accesses: dict[Step, Access]) -> Iterator[tuple[Step, list[tuple[Step, bool]]]]:
    """Yield each step with those that it must follow, and whether a barrier must come between."""
    writer: dict[Buffer, list[Step]] = defaultdict(list)
    readers: dict[Buffer, list[Step]] = defaultdict(list)
    for step, (reads, writes) in accesses.items():
        earlier = [(other, buffer) for buffer in reads | writes for other in writer[buffer]]
        earlier += [(other, buffer) for buffer in writes for other in readers[buffer]]
        yield step, [
            (other, buffer.kind in _SHARED_BY_THREADS and isinstance(other, Stage))
            for other, buffer in earlier
        ]  # fmt: skip
        for buffer in reads:
            readers[buffer].append(step)
        for buffer in writes:
            writer[buffer], readers[buffer] = [step], []


def _bytes(buffers: set[Buffer]) -> int:
    return sum(buffer.bytes for buffer in buffers if buffer.kind is Kind.SCRATCH)
