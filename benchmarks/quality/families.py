"""Families of generated problems at three budgets: the default beside our presets and a peer."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
import pandas as pd

import jaxga
from benchmarks.quality import designs, discrete, noisy, rivals, strategies, tuning
from benchmarks.quality.problem import Problem
from jaxga import presets

Solver = Callable[[Problem, int, int], Any]  # with a budget and a number of runs

INSTANCES = (1, 2)  # the defaults were tuned on those from 11 up
_FEW = 300  # evaluations, for which a preset gets a population of 10
SOLVED = 1e-4  # any smaller gap counts as this
PRESETS = (
    *("hill_climbing", "traditional", "adaptive", "niching", "random_search"),
    *("holland", "crowding", "uniqueness"),
)
NUMERIC_PRESETS = ("cma", "evolution_strategy")
EVOSAX: dict[str, Solver] = {
    f"{name} {members}, {reach}": functools.partial(strategies.solve, name, members, reach)
    for name in ("Sep_CMA_ES", "Open_ES", "PGPE")
    for members, reach in strategies.SETTINGS
}


class Family(NamedTuple):
    make: Callable[[int, int], Problem]
    size: int
    budgets: tuple[int, int, int]
    peers: dict[str, Solver]
    runs: int = 5  # of a peer
    instances: tuple[int, ...] = INSTANCES
    own_runs: int = 25


PYMOO: dict[str, Solver] = {"pymoo GA": rivals.pymoo_ga}
SCIPY: dict[str, Solver] = {"SciPy DE": rivals.scipy_de}
FAMILIES = {
    "tour": Family(discrete.tour, 80, (3000, 15_000, 75_000), PYMOO, 3, own_runs=15),
    "assignment": Family(discrete.assignment, 30, (2000, 10_000, 50_000), PYMOO, 3, own_runs=5),
    "flow-shop": Family(discrete.flow_shop, 24, (1000, 6000, 36_000), PYMOO, own_runs=5),
    "subset": Family(discrete.depots, 150, (600, 3000, 15_000), PYMOO, 5, (3, 4)),
    "mixed-integer": Family(designs.mixed_integer, 12, (1000, 5000, 25_000), SCIPY),
    "constrained": Family(designs.constrained, 8, (1000, 5000, 25_000), SCIPY, 5, (3, 4)),
    "equality": Family(designs.equality, 8, (3000, 12_000, 48_000), SCIPY, 5, (3, 4)),
    "noisy": Family(noisy.noisy_sphere, 16, (1000, 6000, 36_000), EVOSAX, 9, (1,)),
    "sphere-1000": Family(noisy.sphere, 1000, (3200, 12_800, 51_200), EVOSAX, 3, (1,), 3),
    "swing-up": Family(noisy.swing_up, 32, (2400, 9600, 38_400), EVOSAX, 3, (1,), 3),
    "tuning": Family(
        tuning.tuning,
        7,
        (30, 100, 300),
        {"Optuna TPE": rivals.optuna_tpe},
        5,
        (1, 2, 3, 4, 5, 6),
        5,
    ),
}


def gaps(name: str, others: bool, peers: bool) -> pd.Series:
    """Return each solver's median gap for each instance and budget.

    A gap is a share of the optimum or, where that is 0, the cost itself. An infeasible run's is
    infinite.
    """
    family, table = FAMILIES[name], dict[Any, float]()
    for instance in family.instances:
        problem = family.make(family.size, instance)
        solvers = {"default": functools.partial(_ours, None)}
        solvers |= _presets(problem) if others else {}
        runs = dict.fromkeys(solvers, family.own_runs) | dict.fromkeys(family.peers, family.runs)
        costs = {
            (instance, budget, label): _costs(problem, solver(problem, budget, runs[label]))
            for label, solver in (solvers | (family.peers if peers else {})).items()
            for budget in family.budgets
        }
        best = problem.optimum
        if best is None:
            longer = _costs(problem, _ours(None, problem, 10 * family.budgets[-1], family.runs))
            best = min(own.min() for own in (longer, *costs.values()))
        table |= {case: np.median(own - best) / (best or 1) for case, own in costs.items()}
    return pd.Series(table).clip(lower=SOLVED).rename_axis(["instance", "budget", "solver"])


def summary(name: str, gaps: pd.Series) -> pd.DataFrame:
    """Return, for each budget, the default's gap and the least of other presets and of peers."""
    table = gaps.groupby(["budget", "solver"]).median().unstack()
    columns = {"default": table["default"]}
    peers = table.columns.isin(list(FAMILIES[name].peers))
    for title, own in (("preset", ~peers & (table.columns != "default")), ("peer", peers)):
        if own.any():
            columns |= {
                f"best {title}": table.loc[:, own].idxmin(axis=1),
                title: table.loc[:, own].min(axis=1),
            }
    return pd.DataFrame(columns)


def _presets(problem: Problem) -> dict[str, Any]:
    parts = jaxga.spaces.as_space(problem.space).parts
    numeric = all(isinstance(part, jaxga.Real | jaxga.Integer) for part in parts)
    names = PRESETS + NUMERIC_PRESETS * numeric
    return {name: functools.partial(_ours, getattr(presets, name)) for name in names}


def _ours(preset: Any, problem: Problem, budget: int, runs: int) -> Any:
    algorithm = preset(problem.space) if preset else problem.space
    if preset and budget <= _FEW:
        algorithm = preset(problem.space, population_size=10)
    options: dict[str, Any] = {"evaluations": budget, "runs": runs, "progress": False}
    return jaxga.minimize(problem.objective, algorithm, **options).solution


def _costs(problem: Problem, solutions: Any) -> np.ndarray:
    if isinstance(solutions, list):
        solutions = jax.tree.map(lambda *leaves: np.stack(leaves), *solutions)
    given = jax.jit(jax.vmap(problem.truth or problem.objective))(solutions)
    if isinstance(given, jaxga.Evaluation):  # with room for rounding, as this is another program
        given = jnp.where(given.violation.max(axis=1) <= 1e-5, given.value, jnp.inf)
    return np.asarray(given, float)
