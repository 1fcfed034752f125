"""The one-call entries: `minimize`, `maximize` and `compare`."""

from collections.abc import Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypedDict, Unpack

import numpy as np
from tqdm.auto import tqdm

from jaxga import objectives
from jaxga.analysis.result import Result
from jaxga.analysis.study import Study
from jaxga.base import checks, random
from jaxga.objectives import Constrained, Objective
from jaxga.presets import as_ga
from jaxga.running.batch import Batch, core_count, platform_of
from jaxga.running.budget import Budget, evaluations_by
from jaxga.running.driver import Runs, conclude, drive
from jaxga.running.external import Evaluator, ExternalRuns
from jaxga.running.fingerprint import require_host
from jaxga.running.host import host_search
from jaxga.running.search import Search
from jaxga.running.sharing import share_structure

_SECONDS_BEFORE_BAR = 2.0


class Options(TypedDict, total=False):
    """What `minimize` and `maximize` pass on to `compare`."""

    key: Any
    evaluations: float | None
    generations: float | None
    constraints: Any
    initial: Any
    progress: bool


def minimize(
    objective: Objective,
    algorithm: Any,
    *,
    runs: int | None = None,
    **options: Unpack[Options],
) -> Result:
    """Search for the solution with the smallest value.

    Args:
        objective: A JAX function from one solution to one number, or a wrapper like `External`.
        algorithm: A GA, or a space to search with `presets.default`.
        runs: How many independent runs to make. Every array of the result then gains a leading
            axis of that length.
        **options: `key`, the stops, `constraints`, `initial` and `progress`, as in `compare`.

    >>> import jaxga
    >>> result = minimize(jaxga.problems.sphere, jaxga.Real(-5, 5, shape=3), evaluations=5000)
    >>> bool(result.value < 1e-3), result.evaluations, result.stop_reason
    (True, 4992, 'evaluations')
    """
    return _optimize(objective, algorithm, runs, False, options)


def maximize(
    objective: Objective,
    algorithm: Any,
    *,
    runs: int | None = None,
    **options: Unpack[Options],
) -> Result:
    """Search for the solution with the largest value. The arguments are those of `minimize`."""
    return _optimize(objective, algorithm, runs, True, options)


def compare(
    objective: Objective,
    algorithms: Mapping[Any, Any],
    *,
    key: Any = 0,
    runs: int = 15,
    evaluations: float | None = None,
    generations: float | None = None,
    constraints: Any = None,
    initial: Any = None,
    maximize: bool = False,
    progress: bool = True,
) -> Study:
    """Run several algorithms from the same first populations.

    Args:
        objective: A JAX function from one solution to one number, or a wrapper like `External`.
        algorithms: A name for each GA, or for each space to search with `presets.default`.
        key: A seed or a JAX key. Run i depends on it and on i alone.
        runs: How many runs each algorithm makes.
        evaluations: Stop at the last whole generation within so many evaluations for each run.
            With no stop at all, this is 100,000.
        generations: Stop so many generations after the first population.
        constraints: A function `g`, or a list of them; solutions with `g(x) <= 0` are feasible.
        initial: One solution or several, which take the first places in every first population.
        maximize: Whether larger values are better.
        progress: Whether to show a bar once the work has lasted two seconds.
    """
    if not isinstance(algorithms, Mapping) or not algorithms:
        raise TypeError(f"algorithms must be a dict with a name for each GA; got {algorithms!r}")
    if constraints is not None:
        objective = Constrained(objective, constraints)
    key, runs = random.as_key(key), checks.whole("runs", runs, 1)
    gas = {name: as_ga(algorithm) for name, algorithm in algorithms.items()}
    require_host(objective, key, list(gas.values()), initial)
    if platform_of(key) == "cpu":  # on an accelerator, each branch would wait for the host
        gas = share_structure(gas)

    evaluator, sign = Evaluator.of(objective), -1.0 if maximize else 1.0
    if evaluator:
        searches = {name: host_search(ga, sign, initial) for name, ga in gas.items()}
    else:
        task = objectives.as_task(objective).replace(sign=sign)
        searches = {name: Search(ga, task, ga.encode_initial(initial)) for name, ga in gas.items()}
    budgets = {name: Budget.of(searches[name], evaluations, generations) for name in gas}

    total = runs * sum(evaluations_by(searches[name], budgets[name].generations) for name in gas)
    results: dict[Hashable, Result] = {}
    with ThreadPoolExecutor(core_count()) as pool, _bar(total, progress) as bar:
        for name, search in searches.items():
            batch: Runs = (
                ExternalRuns(search, key, runs, evaluator)
                if evaluator
                else Batch(search, key, runs, pool)
            )
            bar.unpause()  # compiling says nothing about the time that is left
            recorder = drive(batch, budgets[name], lambda done: bar.update(runs * done))
            results[name] = conclude(search, batch.finish(), recorder, budgets[name].stop_reason)
    if all(np.all(result.stop_reason == "failed") for result in results.values()):
        raise ValueError(
            f"the objective or a constraint gave NaN for every one of the {total:,} solutions tried"
        )
    return Study(results)


def _optimize(
    objective: Objective, algorithm: Any, runs: int | None, maximize: bool, options: Options
) -> Result:
    if unknown := options.keys() - Options.__optional_keys__:
        known = ", ".join(["runs", *Options.__annotations__])
        raise TypeError(f"{min(unknown)!r} is not an argument; the arguments are {known}")
    count = 1 if runs is None else runs
    result = compare(objective, {"": algorithm}, runs=count, maximize=maximize, **options)[""]
    return result[0] if runs is None else result


def _bar(total: int, shown: bool) -> "tqdm[Any]":
    return tqdm(
        total=total,
        unit=" evaluations",
        unit_scale=True,
        delay=_SECONDS_BEFORE_BAR,
        leave=False,
        disable=not shown,
    )
