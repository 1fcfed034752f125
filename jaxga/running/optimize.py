"""The one-call entries: `minimize`, `maximize` and `compare`."""

import os
from collections.abc import Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, TypedDict, Unpack

import numpy as np

from jaxga import objectives
from jaxga.analysis.result import Result
from jaxga.analysis.study import Study
from jaxga.base import checks, devices, random
from jaxga.engine.algorithm import Algorithm
from jaxga.objectives import Constrained, Objective
from jaxga.presets import as_ga
from jaxga.running.budget import Budget
from jaxga.running.campaign import run_all
from jaxga.running.checkpoints.checkpoint import Checkpoint
from jaxga.running.compiled.batch import Batch
from jaxga.running.compiled.fingerprint import require_host
from jaxga.running.compiled.fusing import ON_THE_HOST
from jaxga.running.compiled.layout import core_count
from jaxga.running.compiled.sharing import share_structure
from jaxga.running.goal import Goal
from jaxga.running.host.evaluator import Evaluator
from jaxga.running.host.external import ExternalRuns
from jaxga.running.host.loop import host_search
from jaxga.running.runs import DrivenRuns
from jaxga.running.search import Search


class Options(TypedDict, total=False):
    """What `minimize` and `maximize` pass on to `compare`."""

    key: Any
    evaluations: float | None
    generations: float | None
    target: float | None
    patience: float | None
    seconds: float | None
    constraints: Any
    initial: Any
    checkpoint: str | os.PathLike[str] | None
    progress: bool
    fused: bool | None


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
        **options: `key`, the stops, and the other arguments of `compare`.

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
    target: float | None = None,
    patience: float | None = None,
    seconds: float | None = None,
    constraints: Any = None,
    initial: Any = None,
    maximize: bool = False,
    checkpoint: str | os.PathLike[str] | None = None,
    progress: bool = True,
    fused: bool | None = None,
) -> Study:
    """Run several algorithms from the same first populations.

    Of the stops, the first that is met ends a run. Ctrl-C returns the result so far.

    Args:
        objective: A JAX function from one solution to one number, or a wrapper like `External`.
        algorithms: A name for each GA, or for each space to search with `presets.default`.
        key: A seed or a JAX key. Run i depends on it and on i alone.
        runs: How many runs each algorithm makes.
        evaluations: Stop at the last whole generation within so many evaluations for each run.
            With no other stop, or only a `target`, this is 100,000.
        generations: Stop so many generations after the first population.
        target: Stop a run once it has a feasible value that is this good.
        patience: Stop a run after so many generations without a better solution.
        seconds: Stop an algorithm's runs after about this long, compiling aside.
        constraints: A function `g`, or a list of them; solutions with `g(x) <= 0` are feasible.
        initial: One solution or several, which take the first places in every first population.
        maximize: Whether larger values are better.
        checkpoint: A file to save to every so often, and to resume from if it exists.
        progress: Whether to show a bar once the work has lasted two seconds.
        fused: Whether an NVIDIA GPU runs each algorithm as one kernel. By default it does where
            that should be faster; `explain` tells. `False` forces XLA. `True` forces the kernel,
            and raises if there can be none.
    """
    if not isinstance(algorithms, Mapping) or not algorithms:
        raise TypeError(f"algorithms must be a dict with a name for each GA; got {algorithms!r}")
    if constraints is not None:
        objective = Constrained(objective, constraints)
    key, runs = random.as_key(key), checks.whole("runs", runs, 1)
    gas = {name: as_ga(algorithm) for name, algorithm in algorithms.items()}
    require_host(objective, key, list(gas.values()), initial)
    evaluator, sign = Evaluator.of(objective), -1.0 if maximize else 1.0
    goal = Goal.of(target, patience, sign)
    if not isinstance(fused, bool | np.bool_ | None):
        raise TypeError(f"fused must be True, False or None; got {fused!r}")
    if fused and evaluator:
        raise ValueError(f"fused=True, but {ON_THE_HOST}")

    with ThreadPoolExecutor(core_count()) as pool:

        def planned(ga: Algorithm) -> tuple[DrivenRuns, Budget]:
            batch: DrivenRuns
            if evaluator:
                batch = ExternalRuns(host_search(ga, sign, initial, goal), key, runs, evaluator)
            else:
                task = objectives.as_task(objective).replace(sign=sign)
                search = Search(ga, task, ga.encode_initial(initial), goal)
                batch = Batch(search, key, runs, pool, fused)
            return batch, Budget.of(batch.search, evaluations, generations, seconds, patience)

        # On an accelerator, each branch of a shared program would wait for the host.
        shared = gas if devices.accelerated() else share_structure(gas)
        work, file = {name: planned(ga) for name, ga in shared.items()}, None
        if checkpoint is not None:
            file = Checkpoint(checkpoint, {name: (work[name][0], ga) for name, ga in gas.items()})
            for name, (_, budget) in work.items():
                file.require_within(name, budget)
            file.require_writable()
        results = run_all(work, file, progress)
    if all(np.all(result.stop_reason == "failed") for result in results.values()):
        total = sum(result.evaluations.sum() for result in results.values())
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
