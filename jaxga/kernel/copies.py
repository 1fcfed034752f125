"""Removing copies, by giving their two ends one buffer wherever their contents never compete.

This is Chaitin's coalescing of registers. It is what lets a loop update its carry in place.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence

from jaxga.kernel.graph import USUAL_TURNS
from jaxga.kernel.program import Buffer, Kind, Stage, Step, Switch, While, stages_in

Rivals = defaultdict[Buffer, set[Buffer]]


def without_copies(steps: Sequence[Step]) -> list[Step]:
    rivals: Rivals = defaultdict(set)
    _live_before(steps, set(), rivals)
    stages = sorted(stages_in(steps, USUAL_TURNS), key=lambda pair: -pair[1])  # busiest first
    readers = Counter(buffer for stage, _ in stages for buffer in stage.reads)
    for source, target in filter(None, (_ends(stage) for stage, _ in stages)):
        if target.kind is Kind.OUTPUT:  # in global memory, so only if nothing else reads it
            suited = source.kind is Kind.SCRATCH and readers[source] == 1
        else:
            suited = source.kind is target.kind and source is not target
        if suited and not any(rival.owner is source for rival in rivals[target]):
            source.merged = target
            rivals[target] |= rivals[source]
            readers[target] += readers[source]
    return _remaining(steps)


def _ends(step: Step) -> tuple[Buffer, Buffer] | None:
    """Return the buffers that a step copies from and to, if it is a copy."""
    if not isinstance(step, Stage) or step.copies is None:
        return None
    return step.copies.owner, next(iter(step.writes)).owner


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
    for step in steps:
        for block in step.blocks if isinstance(step, While | Switch) else ():
            block[:] = _remaining(block)
    return [step for step in steps if not (ends := _ends(step)) or ends[0] is not ends[1]]
