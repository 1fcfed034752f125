"""Dropping all that no result depends on, the carries of loops included."""

from collections.abc import Iterator, Sequence

from jaxga.kernel.graph import Branch, Loop, Refusal, Region, Unfusable, Value


def prune(region: Region) -> None:
    needed, waiting = set[Value](), list(region.results)
    while waiting:
        if (value := waiting.pop()) not in needed:
            needed.add(value)
            waiting.extend(_sources(value))
    _keep(region, needed)


def _sources(value: Value) -> Iterator[Value]:
    node = value.node
    place = node.results.index(value)
    match node.operation:
        case Refusal(cause):
            raise Unfusable(cause)
        case Loop(test, body):
            yield from (node.operands[place], body.results[place], *test.results)
        case Branch(cases):
            yield from (*node.operands, *(case.results[place] for case in cases))
        case _:
            yield from node.operands


def _keep(region: Region, needed: set[Value]) -> None:
    region.nodes = [node for node in region.nodes if not needed.isdisjoint(node.results)]
    for node in region.nodes:

        def kept(values: Sequence[Value], results: Sequence[Value] = node.results) -> tuple:
            return tuple(v for v, result in zip(values, results, strict=True) if result in needed)

        match node.operation:
            case Loop(_, body):
                node.operands, body.results = kept(node.operands), kept(body.results)
                node.results = kept(node.results)
            case Branch(cases):
                for case in cases:
                    case.results = kept(case.results)
                node.results = kept(node.results)
        for inner in node.regions:
            _keep(inner, needed)
