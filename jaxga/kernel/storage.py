"""Which values are stored, and which are computed where they are read.

A value is stored if its readers would otherwise repeat more work than a stage of its own costs.
Stored values of one size and phase depend on each other only element by element, so one stage
computes them all, and what they have in common is computed once.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterator
from typing import NamedTuple

from jaxga.kernel.graph import (
    USUAL_TURNS,
    WARP,
    Argument,
    Concatenate,
    Constant,
    Count,
    Elementwise,
    Loop,
    Node,
    Reduce,
    Region,
    Take,
    Value,
    View,
)

# Costs are in instructions.
_STAGE_COST, _STORE_COST = (
    4096,
    3,
)  # of a stage with its barrier, and of each element that it stores
_MOST_REPEATED_CODE = 48
_DEEPEST_EXPRESSION = 120  # writing one is recursive


class Read(NamedTuple):
    """How many elements of an operand each element needs, and whether that is just its own."""

    operand: Value
    elements: float
    aligned: bool


def is_lazy(node: Node) -> bool:
    """Whether one thread can compute any element by itself."""
    if isinstance(node.operation, Reduce):
        return node.operation.lanes == 1
    return isinstance(node.operation, Constant | Count | Elementwise | View | Concatenate | Take)


def stages_of(root: Region) -> dict[Region, list[list[Node]]]:
    """Return each region's stages in order: several lazy nodes to store, or one other node."""
    return _Storage(root).stages


def _reads(node: Node) -> Iterator[Read]:
    for place, operand in enumerate(node.operands):
        share = operand.size / node.size
        match node.operation:
            case Elementwise():
                yield Read(operand, 1, aligned=share == 1)
            case View() | Take():
                yield Read(operand, 1, aligned=place == 1)
            case _:
                yield Read(operand, share, aligned=False)


class _Storage:
    def __init__(self, root: Region) -> None:
        self._phase: dict[Node, int] = {}
        self._stored: dict[Node, bool] = {}  # whether each has to be
        # For each way in which a node is reached from a stage, how many elements are asked for.
        self._uses: dict[Node, dict[Hashable, float]] = defaultdict(dict)
        self._repeats: dict[Node, float] = {}
        self._moving_cost: dict[Node, int] = {}
        self._cost: dict[Node, float] = {}
        self._depth: dict[Node, int] = {}
        self.stages: dict[Region, list[list[Node]]] = {}
        self._number(root)
        self._store_what_is_repeated(root, 1)
        self._group(root)

    def _number(self, region: Region) -> None:
        """Give lazy nodes even phases and others odd ones, rising where threads exchange data."""
        own: dict[Node, int] = {}
        for node in region.nodes:
            if is_lazy(node):
                after = (own.get(r.operand.node, -2) + (not r.aligned) for r in _reads(node))
                phase = max([0, *after])
                own[node] = phase + phase % 2
            else:
                phase = max((own.get(value.node, 0) + 1 for value in node.inputs()), default=0)
                own[node] = phase | 1
            if isinstance(node.operation, View | Concatenate):
                below = (self._moving_cost.get(operand.node, 1) for operand in node.operands)
                self._moving_cost[node] = min(1 + sum(below), 2**20)
            for inner in node.regions:
                self._number(inner)
        self._phase |= own

    def _store_what_is_repeated(self, region: Region, turns: float) -> None:
        own = set(region.nodes)

        def deliver(value: Value, to: Hashable) -> None:
            if value.node in own and value.node.operands:
                self._stored[value.node] = True
            self._uses[value.node][to, value] = value.size * turns

        for value in region.results:
            deliver(value, region)
        for node in reversed(region.nodes):
            uses = self._uses[node]
            self._repeats[node] = sum(uses.values()) / turns - node.size
            if not is_lazy(node):
                self._stored[node] = True
                uses = {node: node.size * turns}
            elif node in self._stored or self._is_repeated(node):
                self._stored.setdefault(node, False)
                uses = {(region, node.size, self._phase[node]): node.size * turns}
            if not node.regions:
                for read in _reads(node):
                    for way, elements in uses.items():
                        onward = way if read.aligned else (way, node)
                        self._uses[read.operand.node][onward] = elements * read.elements
                continue
            loops = node.operation.turns(USUAL_TURNS) if isinstance(node.operation, Loop) else 1
            for inner in node.regions:
                self._store_what_is_repeated(inner, turns * loops)
            for value in node.operands:
                deliver(value, node)

    def _is_repeated(self, node: Node) -> bool:
        if not node.operands:
            return False
        if node.size == 1:  # a register is free, but every warp computes what it holds
            return len(self._uses[node]) > 1 or self._repeats[node] >= WARP
        if self._moving_cost.get(node, _MOST_REPEATED_CODE) < _MOST_REPEATED_CODE // 4:
            return False  # what it moves is stored instead
        return len(self._uses[node]) > 1 or self._repeats[node] > 0

    def _group(self, region: Region) -> None:
        """Now that the operands' costs are known, take back the stores that do not pay."""
        stages = defaultdict(list)
        for node in region.nodes:
            reads = list(_reads(node)) if is_lazy(node) else []
            own = node.operation.cost if isinstance(node.operation, Elementwise) else bool(reads)
            cost = own + sum(self._cost.get(r.operand.node, 1) * r.elements for r in reads)
            depth = 1 + max((self._depth.get(r.operand.node, 0) for r in reads), default=0)
            if depth > _DEEPEST_EXPRESSION or self._pays(node, cost):
                kind = node.size if is_lazy(node) else node
                stages[self._phase[node], kind].append(node)
            elif is_lazy(node):
                self._cost[node], self._depth[node] = min(cost, 2**20), depth
            for inner in node.regions:
                self._group(inner)
        self.stages[region] = [stages[key] for key in sorted(stages, key=lambda key: key[0])]

    def _pays(self, node: Node, cost: float) -> bool:
        if node not in self._stored or isinstance(node.operation, Argument):
            return False
        if self._stored[node] or node.size == 1:
            return True
        repeated_work = (cost - 1) * self._repeats[node]
        repeated_code = cost * (len(self._uses[node]) - 1)
        stage = _STAGE_COST + _STORE_COST * node.size
        return repeated_work > stage or repeated_code > _MOST_REPEATED_CODE
