"""The public suites. Each gives trials to a solver, and scores what it found within the budget."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import ioh
import numpy as np
import pandas as pd

INSTANCES = (2, 3, 4)  # the defaults were tuned on instances from 11 up
PERMUTED = (51, 52)  # of PBO, whose bits are in another order
TARGETS = np.logspace(2, -8, 51)
ACCURACY = 1e-4
# For each function of CEC 2013: its dimension, and the suite's budget.
NICHING = {
    1101: (1, 50_000),
    1102: (1, 50_000),
    1103: (1, 50_000),
    1104: (2, 50_000),
    1105: (2, 50_000),
    1106: (2, 200_000),
    1107: (2, 200_000),
    1108: (3, 400_000),
    1109: (3, 400_000),
    1110: (2, 200_000),
}


@dataclass
class Trial:
    """One run on one problem, as a cost to minimise. Evaluations past the budget do not count."""

    problem: Any
    budget: int
    seed: int
    spent: int = 0
    best: float = np.inf

    @property
    def genes(self) -> int:
        return self.problem.meta_data.n_variables

    @property
    def bounds(self) -> tuple[np.ndarray, np.ndarray]:
        return self.problem.bounds.lb, self.problem.bounds.ub

    @property
    def binary(self) -> bool:
        return isinstance(self.problem, ioh.problem.IntegerSingleObjective)

    @property
    def done(self) -> bool:
        return self.spent >= self.budget

    def costs(self, solutions: Any) -> np.ndarray:
        batch = np.asarray(solutions, int if self.binary else float).reshape(-1, self.genes)
        maximized = self.problem.meta_data.optimization_type.name == "MAX"
        costs = np.array(self.problem(batch.tolist())) * (-1 if maximized else 1)
        self.best = costs[: max(self.budget - self.spent, 0)].min(initial=self.best)
        self.spent += len(costs)
        return costs


# Works through trials of one size and budget. For niching, it returns each one's last solutions.
Solver = Callable[[Sequence[Trial]], Any]


def bbob(
    solver: Solver, genes: int, budget: int, instances: Sequence[int] = INSTANCES
) -> pd.Series:
    """Return, for each function, the share of 51 targets from 1e2 to 1e-8 that were reached."""
    trials = _solved(solver, ioh.ProblemClass.BBOB, 24, genes, budget, instances)
    return _by_function(trials, [np.mean(t.best - t.problem.optimum.y <= TARGETS) for t in trials])


def pbo(solver: Solver, genes: int, budget: int, instances: Sequence[int] = INSTANCES) -> pd.Series:
    """Return, for each function, the mean best value; higher is better."""
    trials = _solved(solver, ioh.ProblemClass.PBO, 25, genes, budget, instances)
    return _by_function(trials, [-trial.best for trial in trials])


def niching(solver: Solver, seeds: Sequence[int] = INSTANCES) -> pd.Series:
    """Return, for each function, the share of its global optima among the solver's solutions."""
    shares = {}
    for function, (genes, budget) in NICHING.items():
        trials = [Trial(ioh.problem.CEC2013.create(function, 1, genes), budget, s) for s in seeds]
        found = map(_share_of_optima, trials, solver(trials))
        shares[function - 1100] = np.mean(list(found))
    return pd.Series(shares)


def _share_of_optima(trial: Trial, solutions: np.ndarray) -> float:
    """The suite's own count: good enough solutions, no two of them within its radius."""
    problem, peaks = trial.problem, list[np.ndarray]()
    values = -trial.costs(solutions)
    for index in np.argsort(-values):
        apart = all(np.linalg.norm(solutions[index] - peak) > problem.rho for peak in peaks)
        if apart and abs(values[index] - problem.optimum.y) <= ACCURACY:
            peaks.append(solutions[index])
    return min(len(peaks) / problem.n_optima, 1)


def _solved(
    solver: Solver, kind: Any, functions: int, genes: int, budget: int, instances: Sequence[int]
) -> list[Trial]:
    trials = [
        Trial(ioh.get_problem(function, instance, genes, kind), budget, instance)
        for function in range(1, functions + 1)
        for instance in instances
    ]
    solver(trials)
    return trials


def _by_function(trials: list[Trial], scores: list[Any]) -> pd.Series:
    functions = [trial.problem.meta_data.problem_id for trial in trials]
    return pd.Series(scores, functions).groupby(level=0).mean()
