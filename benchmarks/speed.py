"""Time jaxga's public `minimize`, with its history, beside its peers on whatever device JAX has."""

import argparse
import dataclasses
import importlib
import importlib.util
from functools import partial
from statistics import median

import jax
import pandas as pd

import jaxga
from benchmarks.timing import Contender, machine, race, seconds
from benchmarks.workloads import FOR_ACCELERATORS, WORKLOADS, Workload

PEER = "evosax SimpleGA"
THREADED_PEER = "evosax SimpleGA, threaded"
HOST_PEERS = ("pygmo", "DEAP", "pymoo", "PyGAD")
_HOST_GENES = 300_000  # about as many as a library that loops on the host is given to make


def contenders(workload: Workload) -> dict[str, Contender]:
    entries: dict[str, Contender] = {}
    if importlib.util.find_spec("evosax"):
        from benchmarks.peers import evosax_peer

        entries[PEER] = evosax_peer.contender(workload, threaded=False)
        if jax.default_backend() == "cpu" and workload.runs > 1:
            entries[THREADED_PEER] = evosax_peer.contender(workload, threaded=True)
    else:
        print("evosax is not installed: skipped")
    for name, ga in workload.algorithms().items():
        entries[f"jaxga {name}"] = partial(
            jaxga.minimize,
            workload.objective,
            ga,
            runs=workload.runs,
            progress=False,
            **workload.budget,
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


def host_peers(workload: Workload) -> pd.Series:
    """Return the nanoseconds for a gene of libraries that make one run at a time, on one core."""
    each = workload.population * workload.genes
    short = dataclasses.replace(workload, runs=1, generations=max(_HOST_GENES // each, 1))
    entries = {}
    for name in HOST_PEERS:
        if importlib.util.find_spec(name.lower()):
            module = importlib.import_module(f"benchmarks.peers.{name.lower()}_peer")
            entries[name] = module.contender(short)
        else:
            print(f"{name} is not installed: skipped")
    genes = each * (short.generations + 1)  # in a short run, the first population counts too
    repeats = 3 if each < _HOST_GENES else 1  # they compile nothing, and one call can take a minute
    times = {name: median(seconds(run) for _ in range(repeats)) for name, run in entries.items()}
    return 1e9 * pd.Series(times, dtype=float) / genes


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.speed", description=__doc__)
    on_cpu = jax.default_backend() == "cpu"
    usual = [name for name in WORKLOADS if not (on_cpu and name in FOR_ACCELERATORS)]
    parser.add_argument("--workloads", nargs="+", choices=WORKLOADS, default=usual)
    parser.add_argument("--evosax-only", action="store_true", help="leave out the slower peers")
    parser.add_argument("--repeats", type=int, default=21, help="warm calls to take the median of")
    flags = parser.parse_args()
    print(machine())
    for name in flags.workloads:
        workload = WORKLOADS[name]
        print(f"\n{name}: {workload}")
        table = measure(workload, flags.repeats)
        if not (flags.evosax_only or workload.other_presets):
            for peer, nanoseconds in host_peers(workload).items():
                table[f"x {peer}"] = (nanoseconds / table["ns/gene"]).round().astype(int)
        print(table.to_string(float_format="{:.2f}".format), flush=True)


if __name__ == "__main__":
    main()
