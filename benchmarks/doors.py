"""Time every way into jaxga, cold and warm, beside evosax at equal evaluations."""

import argparse
import dataclasses
from functools import partial
from typing import Any

import jax
import numpy as np
import pandas as pd
from jax import Array

import jaxga
from benchmarks.peers import evosax_peer
from benchmarks.timing import Contender, machine, race
from benchmarks.workloads import Workload
from jaxga import presets

PEER = "evosax"
SIZES = {
    "small": Workload(runs=6, population=90, genes=17, generations=500),
    "large": Workload(runs=2, population=700, genes=150, generations=40),
}
_PRESETS = ("default", "holland", "uniqueness", "niching")


def _trade_off(x: Array) -> tuple[Array, Array]:
    return jaxga.problems.sphere(x), jaxga.problems.sphere(x - 1)


def _behaviour(x: Array) -> jaxga.Evaluation:
    return jaxga.Evaluation(jaxga.problems.sphere(x), features=x[:2])


def compiled_doors(load: Workload) -> dict[str, Contender]:
    """Return the ways to make all the runs with a JAX objective."""
    space, size, ga = load.space, load.population, load.traditional()
    total = size * (load.generations + 1)
    budget: Any = {"runs": load.runs, "evaluations": total, "progress": False}
    gas = {"traditional": ga} | {
        name: getattr(presets, name)(space, population_size=size) for name in _PRESETS
    }
    pair = {"traditional": ga, "adaptive": presets.adaptive(space, population_size=size)}
    halves = budget | {"evaluations": total // 2}
    front = presets.pareto(space, population_size=size)
    cells = presets.illuminate(space, jaxga.Grid(*load.bounds, (30, 30)), population_size=size)

    @jax.jit
    @jax.vmap
    def own_runs(key: Array) -> Any:
        return ga.run(ga.init(key, load.objective), load.objective, load.generations)

    return {
        PEER: evosax_peer.contender(load, threaded=False),
        **{
            f"minimize, {name}": partial(jaxga.minimize, load.objective, own, **budget)
            for name, own in gas.items()
        },
        "compare, traditional and adaptive": partial(jaxga.compare, load.objective, pair, **halves),
        "pareto": partial(jaxga.pareto, _trade_off, front, **budget),
        "illuminate": partial(jaxga.illuminate, _behaviour, cells, **budget),
        "ga.run under own vmap": partial(own_runs, jax.random.split(jax.random.key(0), load.runs)),
    }


def python_doors(load: Workload) -> dict[str, Contender]:
    """Return the ways to make one run of the traditional GA with Python in each generation."""
    ga, evaluate = load.traditional(), load.numpy_objective

    def step() -> Any:
        state = ga.init(0, load.objective)
        for _ in range(load.generations):
            state, _ = ga.step(state, load.objective)
        return state

    def ask_and_tell() -> Any:
        state = ga.init(0)
        for _ in range(load.generations + 1):
            solutions, state = ga.ask(state)
            state, _ = ga.tell(state, evaluate(np.asarray(solutions)))
        return state

    def own_loop() -> Any:
        loop = jaxga.AskTell(ga)
        for _ in range(load.generations + 1):
            loop.tell(evaluate(loop.ask()))
        return loop.result()

    batched = jaxga.External(evaluate, batched=True)
    return {
        PEER: evosax_peer.in_a_python_loop(load),
        "ga.step": step,
        "ga.ask and ga.tell": ask_and_tell,
        "AskTell": own_loop,
        "External, batched": partial(
            jaxga.minimize, batched, ga, generations=load.generations, progress=False
        ),
    }


def measure(doors: dict[str, Contender], only: list[str], repeats: int) -> pd.DataFrame:
    chosen = [name for name in doors if name == PEER or any(part in name for part in only)]
    timings = race({name: doors[name] for name in chosen}, repeats)
    table = pd.DataFrame(map(dataclasses.asdict, timings.values()), index=chosen)
    first = table.warm + table.compiling
    columns = {"warm ms": 1e3 * table.warm, "x evosax": table.warm[PEER] / table.warm}
    return pd.DataFrame(columns | {"first call s": first, "over evosax's": first / first[PEER]})


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.doors", description=__doc__)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=list(SIZES))
    parser.add_argument("--only", nargs="+", default=[""], help="parts of the doors' names")
    parser.add_argument("--repeats", type=int, default=9, help="warm calls to take the median of")
    flags = parser.parse_args()
    print(machine())
    for size in flags.sizes:
        load = SIZES[size]
        for title, doors in {load: compiled_doors, "one run, from Python": python_doors}.items():
            table = measure(doors(load), flags.only, flags.repeats)
            print(f"\n{size}: {title}\n{table.to_string(float_format='{:.2f}'.format)}", flush=True)


if __name__ == "__main__":
    main()
