"""Time jaxga's public `minimize`, with its history, beside evosax on whatever device JAX has."""

import argparse
import importlib.util
from functools import partial

import jax
import pandas as pd

import jaxga
from benchmarks.timing import Contender, machine, race
from benchmarks.workloads import WORKLOADS, Workload

PEER = "evosax SimpleGA"
THREADED_PEER = "evosax SimpleGA, threaded"


def contenders(workload: Workload) -> dict[str, Contender]:
    entries: dict[str, Contender] = {}
    if importlib.util.find_spec("evosax"):
        from benchmarks.peers import evosax_peer

        entries[PEER] = evosax_peer.contender(workload, threaded=False)
        if jax.default_backend() == "cpu":
            entries[THREADED_PEER] = evosax_peer.contender(workload, threaded=True)
    else:
        print("evosax is not installed: skipped")
    size = {"runs": workload.runs, "generations": workload.generations}
    for name, ga in workload.algorithms().items():
        entries[f"jaxga {name}"] = partial(
            jaxga.minimize, workload.objective, ga, progress=False, **size
        )
    return entries


def measure(workload: Workload, repeats: int) -> pd.DataFrame:
    """Return a row for each contender."""
    timings = race(contenders(workload), repeats)
    warm = pd.Series({name: timing.warm for name, timing in timings.items()})
    table = pd.DataFrame({"warm ms": 1e3 * warm, "ns/gene": 1e9 * warm / workload.gene_generations})
    for column, peer in {"x evosax": PEER, "x threaded": THREADED_PEER}.items():
        if peer in warm:
            table[column] = warm[peer] / warm
    table["compile s"] = [timing.compiling for timing in timings.values()]
    return table


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=list(WORKLOADS))
    parser.add_argument("--repeats", type=int, default=21, help="warm calls to take the median of")
    flags = parser.parse_args()
    print(machine())
    for name in flags.workloads:
        print(f"\n{name}: {WORKLOADS[name]}")
        print(measure(WORKLOADS[name], flags.repeats).to_string(float_format="{:.2f}".format))


if __name__ == "__main__":
    main()
