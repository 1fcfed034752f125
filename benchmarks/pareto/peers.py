"""pymoo's and QDax's searches, at the settings that they document."""

import functools
from collections.abc import Callable
from typing import Any

import jax
import numpy as np
from pymoo.algorithms.moo.nsga2 import NSGA2
from pymoo.algorithms.moo.nsga3 import NSGA3
from pymoo.algorithms.moo.sms import SMSEMOA
from pymoo.optimize import minimize
from pymoo.problems import get_problem
from pymoo.util.ref_dirs import get_reference_directions

from benchmarks.pareto.suite import Task

MEMBERS = 100


def problem_of(task: Task) -> Any:
    return get_problem(task.name, **task.settings)


def pymoo(name: str, task: Task, evaluations: int, seed: int, **settings: Any) -> np.ndarray:
    """Return the whole last population, as NSGA-III's own answer leaves out some of its front."""
    problem, settings = problem_of(task), {"pop_size": MEMBERS} | settings
    if name == "NSGA-III":
        settings["ref_dirs"] = _directions(problem.n_obj)
    algorithm = {"NSGA-II": NSGA2, "NSGA-III": NSGA3, "SMS-EMOA": SMSEMOA}[name](**settings)
    return minimize(problem, algorithm, ("n_eval", evaluations), seed=seed).pop.get("X")


def qdax_nsga2(task: Task, generations: int, runs: int) -> Callable[[], Any]:
    """Return a function that makes all the runs in one compiled program. Genes are from 0 to 1."""
    from qdax.baselines.nsga2 import NSGA2
    from qdax.core.emitters import mutation_operators as operators
    from qdax.core.emitters.standard_emitters import MixingEmitter

    mutate = functools.partial(
        operators.polynomial_mutation, proportion_to_mutate=0.05, eta=20, minval=0, maxval=1
    )
    cross = functools.partial(operators.polynomial_crossover, proportion_var_to_change=0.5)
    method = NSGA2(
        lambda solutions, _: (-jax.vmap(task.objective)(solutions), {}),
        MixingEmitter(mutate, cross, 0.5, MEMBERS),
        lambda _: {},
    )

    def run(key: jax.Array) -> Any:
        sample_key, init_key, key = jax.random.split(key, 3)
        first = jax.random.uniform(sample_key, (MEMBERS, task.space.genes))
        start = *method.init(first, MEMBERS, init_key)[:2], key
        return jax.lax.scan(method.scan_update, start, length=generations)[0]

    return functools.partial(jax.jit(jax.vmap(run)), jax.random.split(jax.random.key(0), runs))


@functools.cache
def _directions(objectives: int) -> np.ndarray:
    return get_reference_directions("energy", objectives, MEMBERS, seed=1)
