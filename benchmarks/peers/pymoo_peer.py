"""pymoo's GA: binary tournaments, SBX and polynomial mutation."""

from collections.abc import Callable
from typing import Any

import numpy as np
from pymoo.algorithms.soo.nonconvex.ga import BGA, GA
from pymoo.core.problem import Problem
from pymoo.optimize import minimize

from benchmarks.timing import Contender
from benchmarks.workloads import Workload

Batched = Callable[[np.ndarray], np.ndarray]


class Vectorized(Problem):
    """pymoo's fastest form of problem: one NumPy call for each generation."""

    def __init__(
        self, genes: int, bounds: Any, cost: Batched, excess: Batched | None = None
    ) -> None:
        constraints = int(excess is not None)
        super().__init__(n_var=genes, n_ieq_constr=constraints, xl=bounds[0], xu=bounds[1])
        self.cost, self.excess = cost, excess

    def _evaluate(self, x: np.ndarray, out: dict[str, Any], *args: Any, **kwargs: Any) -> None:
        out["F"] = self.cost(x)
        if self.excess:
            out["G"] = self.excess(x)


def contender(workload: Workload) -> Contender:
    """Return one run, without the search for duplicates, which would only slow it."""
    problem = Vectorized(workload.genes, workload.bounds, workload.numpy_objective)
    algorithm = (BGA if workload.binary else GA)(
        pop_size=workload.population, eliminate_duplicates=False
    )
    return lambda: minimize(problem, algorithm, ("n_gen", workload.generations + 1), seed=0).F
