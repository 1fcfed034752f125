"""Removing copies, by giving their two ends one buffer wherever their contents never compete.

This is Chaitin's coalescing of registers. It is what lets a loop update its carry in place.
"""

from collections import defaultdict
from collections.abc import Sequence

from jaxga.kernel.graph import USUAL_TURNS
from jaxga.kernel.program import Buffer, Kind, Stage, Step, Switch, While, walk

Rivals = defaultdict[Buffer, set[Buffer]]


def without_copies(steps: Sequence[Step]) -> list[Step]:
    rivals: Rivals = defaultdict(set)
    _live_before(steps, set(), rivals)
    stages = [pair for pair in walk(steps, USUAL_TURNS) if isinstance(pair[0], Stage)]
    readers = defaultdict[Buffer, int](int)
    for stage, _ in stages:
        for buffer in stage.reads:
            readers[buffer] += 1
    for stage, _ in sorted(stages, key=lambda pair: -pair[1]):  # those in the inner loops first
        if stage.copies is None:
            continue
        source, target = stage.copies.owner, next(iter(stage.writes)).owner
        # An output is in global memory, where only a value that nothing else reads belongs.
        straight_out = target.kind is Kind.OUTPUT and source.kind is Kind.SCRATCH
        alike = source.kind is target.kind or (straight_out and readers[source] == 1)
        if alike and source is not target and source.kind is not Kind.OUTPUT:
            if not any(rival.owner is source for rival in rivals[target]):
                source.merged = target
                rivals[target] |= rivals[source]
                readers[target] += readers[source]
    return _remaining(steps)


def _live_before(steps: Sequence[Step], live: set[Buffer], rivals: Rivals) -> set[Buffer]:
    """Return the buffers whose contents are needed, and note those that are needed together."""
    for step in reversed(steps):
        match step:
            case Stage():
                for written in step.writes:
                    for other in (live | step.exchanges | {*step.writes}) - {written, step.copies}:
                        rivals[written].add(other)
                        rivals[other].add(written)
                live = live - step.writes.keys() | step.reads.keys()
            case Switch(condition, blocks):
                live = {condition}.union(*(_live_before(b, live, rivals) for b in blocks))
            case While(condition, test, body):
                after, live = live | {condition}, set()
                for _ in range(2):  # the second pass knows what the next turn needs
                    live = _live_before(test, after | _live_before(body, live, rivals), rivals)
    return live


def _remaining(steps: Sequence[Step]) -> list[Step]:
    kept = []
    for step in steps:
        if isinstance(step, While | Switch):
            for block in step.blocks:
                block[:] = _remaining(block)
        elif isinstance(step, Stage) and step.copies is not None:
            if step.copies.owner is next(iter(step.writes)).owner:
                continue
        kept.append(step)
    return kept
