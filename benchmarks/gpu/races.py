"""Timing every preset beside evosax on one workload."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import jaxga
from benchmarks.timing import Contender, race, seconds
from benchmarks.workloads import Workload

_MOST_GENERATIONS = 1000  # a steady-state GA would need up to 300,000 to make as many children
_PATIENCE = 8  # seconds of warm calls


def column(workload: Workload) -> dict[str, str]:
    """Return the text of each row of the table."""
    from benchmarks.peers import evosax_peer

    children = workload.population * workload.generations
    gas = workload.every_preset()
    rows = {name: (ga, None) for name, ga in gas.items()} | {
        f"traditional, fused={fused}": (gas["traditional"], fused) for fused in (True, False)
    }
    calls: dict[str, Contender] = {"evosax": evosax_peer.contender(workload, threaded=False)}
    shares = {}
    for name, (ga, fused) in rows.items():
        generations = min(round(children / ga.offspring), _MOST_GENERATIONS)
        shares[name] = generations * ga.offspring / children
        options: dict[str, Any] = {
            "runs": workload.runs,
            "generations": generations,
            "fused": fused,
        }
        calls[name] = partial(jaxga.minimize, workload.objective, ga, progress=False, **options)

    first = {name: seconds(calls[name]) for name in ("evosax", "traditional")}
    with ThreadPoolExecutor(4) as pool:  # the others only have to compile
        list(pool.map(seconds, calls.values()))
    warm = {name: t.warm for name, t in race(calls, 21, cold=False, patience=_PATIENCE).items()}

    def cell(name: str, ga: jaxga.GA, fused: bool | None) -> str:
        fused = (
            jaxga.explain(workload.objective, ga, workload.runs).fused if fused is None else fused
        )
        return f"{shares[name] * warm['evosax'] / warm[name]:.3g} {'K' if fused else 'X'}"

    return (
        {"evosax, warm ms": f"{1e3 * warm['evosax']:.3g}"}
        | {name: cell(name, *row) for name, row in rows.items()}
        | {f"{name}, first call s": f"{time:.2g}" for name, time in first.items()}
    )
