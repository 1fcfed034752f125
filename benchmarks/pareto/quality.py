"""The hypervolume of at most 100 solutions after 20,000 evaluations, on sixteen problems."""

import argparse
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor

import moocore
import numpy as np
import pandas as pd

import jaxga
from benchmarks.pareto import peers
from benchmarks.pareto.suite import TASKS, Task

BUDGET, REFERENCE = 20_000, 1.1
OURS, PEERS = ("default", "nsga2", "nsga3"), ("NSGA-II", "NSGA-III", "SMS-EMOA")


def score(task: Task, solutions: np.ndarray) -> float:
    """Return the hypervolume of the feasible, with the true front between 0 and 1."""
    values, margins = peers.problem_of(task).evaluate(
        solutions.astype(float), return_values_of=["F", "G"]
    )
    scaled = (values[(margins <= 0).all(axis=1)] - task.ideal) / np.subtract(task.nadir, task.ideal)
    return moocore.hypervolume(scaled, ref=REFERENCE) if len(scaled) else 0.0


def scores(name: str, solver: str, runs: int) -> list[float]:
    task = TASKS[name]
    if solver == "SMS-EMOA" and task.settings.get("n_obj", 2) > 3:  # it would take hours
        return [np.nan]
    if solver in PEERS:
        return [score(task, peers.pymoo(solver, task, BUDGET, seed)) for seed in range(runs)]
    ga = task.space if solver == "default" else getattr(jaxga.presets, solver)(task.space)
    fronts = jaxga.pareto(task.objective, ga, evaluations=BUDGET, runs=runs, progress=False)
    return [score(task, solutions) for solutions in fronts.solutions]


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="python -m benchmarks.pareto.quality", description=__doc__
    )
    parser.add_argument("--problems", nargs="+", choices=TASKS, default=list(TASKS))
    parser.add_argument("--solvers", nargs="+", choices=OURS + PEERS, default=OURS + PEERS)
    parser.add_argument("--runs", type=int, default=9)
    flags = parser.parse_args()
    os.environ["OMP_NUM_THREADS"] = "1"  # for the workers, which already fill the cores
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        jobs = {
            (name, solver): pool.submit(scores, name, solver, flags.runs)
            for name in flags.problems
            for solver in flags.solvers
        }
    runs = pd.Series({case: job.result() for case, job in jobs.items()})
    medians = runs.map(np.median).unstack(sort=False)
    medians.loc["mean for 2 or 3"] = medians.drop("dtlz2-5", errors="ignore").mean()
    spreads = runs.map(lambda own: f"{min(own):.3f} to {max(own):.3f}").unstack(sort=False)
    print(f"Medians of {flags.runs} runs\n{medians.round(4).to_string()}\n\n{spreads.to_string()}")


if __name__ == "__main__":
    main()
