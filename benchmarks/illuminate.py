"""Quality and speed of illumination, beside pyribs and QDax, on Fontaine and Nikolaidis's tasks."""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax
import numpy as np
import pandas as pd
import psutil

import jaxga
from benchmarks import timing
from jaxga import Grid, Real, presets, problems

GENES, SIDE, BATCH, EMITTERS, GENERATIONS = 100, 100, 540, 15, 1000
EDGE, WIDE = 5.12, 50.0


def _projection(cost: Callable[[Any], Any], batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    values = 100 * (1 - cost(batch - 0.4 * EDGE).mean(axis=1) / cost(-1.4 * EDGE))
    folded = np.divide(EDGE, batch, out=batch.copy(), where=abs(batch) > EDGE)
    return values, folded.reshape(len(batch), 2, -1).sum(axis=2)


def _arm(batch: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    headings = batch.cumsum(axis=1)
    tips = np.stack([np.cos(headings).sum(axis=1), np.sin(headings).sum(axis=1)], axis=1)
    return 100 * (1 - batch.var(axis=1)), tips


class Task(NamedTuple):
    """An objective in JAX and in NumPy, the bounds of genes and of features, and a peer's step."""

    objective: Any
    in_numpy: Any
    bound: float
    reach: float
    sigma: float

    def cells(self, side: int = SIDE) -> Grid:
        return Grid(-self.reach, self.reach, (side, side))


TASKS = {
    "sphere": Task(problems.projection, partial(_projection, np.square), EDGE, 256, 0.5),
    "rastrigin": Task(
        partial(problems.projection, cost=problems.rastrigin),
        partial(_projection, lambda x: x**2 + 10 - 10 * np.cos(2 * np.pi * x)),
        EDGE,
        256,
        0.5,
    ),
    "arm": Task(problems.arm, _arm, np.pi, GENES, 0.1),
}


def pyribs(task: Task, method: str, generations: int = GENERATIONS, seed: int = 0) -> float:
    """Return the QD score of clipped `"line"` emitters, or of unbounded CMA-MAE with that `es`."""
    from ribs import archives, emitters, schedulers

    ranges, start = [(-task.reach, task.reach)] * 2, np.zeros(GENES)
    grid = partial(
        archives.GridArchive, solution_dim=GENES, dims=(SIDE, SIDE), ranges=ranges, seed=seed
    )
    if method == "line":
        elites, bounds = grid(), [(-task.bound, task.bound)] * GENES
        line = emitters.IsoLineEmitter(
            elites, x0=start, iso_sigma=task.sigma, batch_size=BATCH, bounds=bounds, seed=seed
        )
        scheduler = schedulers.Scheduler(elites, [line])
    else:
        elites, thresholds = grid(), grid(learning_rate=0.01, threshold_min=0)
        rules = {"ranker": "imp", "selection_rule": "mu", "restart_rule": "basic", "es": method}
        team = [
            emitters.EvolutionStrategyEmitter(
                thresholds,
                x0=start,
                sigma0=task.sigma,
                batch_size=BATCH // EMITTERS,
                seed=EMITTERS * seed + i,
                **rules,
            )
            for i in range(EMITTERS)
        ]
        scheduler = schedulers.Scheduler(thresholds, team, result_archive=elites)
    for _ in range(generations):
        scheduler.tell(*task.in_numpy(scheduler.ask()))
    return float(elites.stats.norm_qd_score)


def qdax(task: Task, generations: int) -> Callable[[], Any]:
    from qdax.core.containers.mapelites_repertoire import compute_euclidean_centroids
    from qdax.core.emitters.mutation_operators import isoline_variation
    from qdax.core.emitters.standard_emitters import MixingEmitter
    from qdax.core.map_elites import MAPElites

    def scored(batch: jax.Array, key: jax.Array) -> Any:
        return (given := jax.vmap(task.objective)(batch)).value, given.features, {}

    line = partial(
        isoline_variation,
        iso_sigma=task.sigma,
        line_sigma=0.2,
        minval=-task.bound,
        maxval=task.bound,
    )
    method = MAPElites(scored, MixingEmitter(None, line, 1.0, BATCH), lambda _: {})
    centres = compute_euclidean_centroids((SIDE, SIDE), -task.reach, task.reach)

    def run(key: jax.Array) -> Any:
        sample_key, init_key, key = jax.random.split(key, 3)
        first = task.sigma * jax.random.normal(sample_key, (BATCH, GENES))
        start = *method.init(first, centres, init_key)[:2], key
        return jax.lax.scan(method.scan_update, start, length=generations - 1)[0]

    return partial(jax.jit(run), jax.random.key(0))


def ours(task: Task, ga: Any, generations: int = GENERATIONS, **options: Any) -> jaxga.Archive:
    cells = None if isinstance(ga, jaxga.GA) else task.cells()
    options |= {"maximize": True, "evaluations": generations * BATCH, "progress": False}
    return jaxga.illuminate(task.objective, ga, cells, **options)


def quality(runs: int, peers: bool) -> pd.DataFrame:
    """Return the median QD scores. CMA-MAE starts at 0 with the same steps, far from any bound."""
    table: dict[str, dict[str, Any]] = {name: {} for name in TASKS}
    for (name, task), scores in zip(TASKS.items(), table.values(), strict=True):
        space, cells = Real(-task.bound, task.bound, GENES), task.cells()
        scores["default"] = ours(task, space, runs=runs).qd_score()
        scores["map_elites"] = ours(task, presets.map_elites(space, cells), runs=runs).qd_score()
        settings: dict[str, Any] = {"floor": 0, "reach": task.sigma / (2 * WIDE), "rotate": False}
        ga = presets.cma_mae(Real(-WIDE, WIDE, GENES), cells, **settings)
        start = task.sigma * np.random.default_rng(0).normal(size=(BATCH, GENES))
        scores["cma_mae, separable"] = ours(task, ga, runs=runs, initial=start).qd_score()
        for label, method in (
            {"line": "line", "CMA-MAE, separable": "sep_cma_es"}.items() if peers else ()
        ):
            scores[f"pyribs {label}"] = [pyribs(task, method, seed=seed) for seed in range(runs)]
        print(f"{name} is done", flush=True)
    return pd.DataFrame(table).map(np.median)


def speed(repeats: int) -> pd.DataFrame:
    """Return evaluations a second on the sphere. QDax is so slow that it gets fewer generations."""
    task, space = TASKS["sphere"], Real(-EDGE, EDGE, GENES)

    def map_elites(side: int, generations: int) -> tuple[timing.Contender, int]:
        ga = presets.map_elites(space, task.cells(side), population_size=BATCH, iso=0.05)
        return partial(ours, task, ga, generations), generations

    entrants: dict[str, tuple[timing.Contender, int]] = {
        "map_elites": map_elites(SIDE, GENERATIONS),
        "map_elites, a million cells": map_elites(10 * SIDE, 20 * GENERATIONS),
        "default": (partial(ours, task, space), GENERATIONS),
        "pyribs": (partial(pyribs, task, "line"), GENERATIONS),
        "QDax": (qdax(task, 30), 30),
    }
    timings = timing.race({name: run for name, (run, _) in entrants.items()}, repeats, cold=False)
    rates = {name: BATCH * entrants[name][1] / own.warm for name, own in timings.items()}
    table = pd.DataFrame({"evaluations a second": rates})
    table["map_elites is faster by"] = rates["map_elites"] / table["evaluations a second"]
    return table.assign(compiling=[own.compiling for own in timings.values()])


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.illuminate", description=__doc__)
    parser.add_argument("what", choices=["quality", "speed"])
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--no-peers", action="store_true", help="score jaxga alone")
    flags = parser.parse_args()
    if flags.what == "speed":
        cores = len(psutil.Process().cpu_affinity())
        print(
            f"{timing.machine()}, of which {cores} in use\n{speed(flags.runs).round(2).to_string()}"
        )
    else:
        print(quality(flags.runs, not flags.no_peers).round(2).to_string())


if __name__ == "__main__":
    main()
