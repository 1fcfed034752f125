"""How time grows with ten times the runs, members, genes or generations; and peak memory."""

import argparse
import dataclasses
import multiprocessing
import re
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

import jaxga
from benchmarks.timing import Contender, machine, race
from benchmarks.workloads import WORKLOADS, Workload

BASE = WORKLOADS["paper"]
SIZES = ("runs", "population", "genes", "generations")
PRESETS = ("traditional", "adaptive", "default", "uniqueness", "niching")


def contender(preset: str, workload: Workload) -> Contender:
    ga = getattr(jaxga.presets, preset)(workload.space, population_size=workload.population)
    size: Any = {"runs": workload.runs, "generations": workload.generations}
    return partial(jaxga.minimize, workload.objective, ga, progress=False, **size)


def growth(preset: str) -> dict[str, float]:
    """Return the factor by which the warm time grows with each size."""
    larger = {size: dataclasses.replace(BASE, **{size: 10 * getattr(BASE, size)}) for size in SIZES}
    entries = {name: contender(preset, load) for name, load in {"base": BASE, **larger}.items()}
    timings = race(entries, repeats=5, cold=False)
    return {size: timings[size].warm / timings["base"].warm for size in SIZES}


def peak_megabytes() -> dict[int, float]:
    """Return this process's peak memory after ever longer runs."""
    peaks, status = {}, Path("/proc/self/status")  # getrusage would count the parent's peak
    for generations in (10**4, 10**5, 10**6):
        contender("traditional", dataclasses.replace(BASE, runs=2, generations=generations))()
        peaks[generations] = int(re.findall(r"VmHWM:\s*(\d+)", status.read_text())[0]) / 1024
    return peaks


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.scaling", description=__doc__)
    parser.add_argument("--presets", nargs="+", choices=PRESETS, default=PRESETS)
    flags = parser.parse_args()
    print(f"{machine()}\n\nTime at ten times each size of {BASE}")
    table = pd.DataFrame({preset: growth(preset) for preset in flags.presets}).T
    print(table.to_string(float_format="{:.1f}".format), flush=True)
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as fresh:
        for generations, peak in fresh.submit(peak_megabytes).result().items():
            print(f"Peak memory after {generations:,} generations: {peak:.0f} MB")


if __name__ == "__main__":
    main()
