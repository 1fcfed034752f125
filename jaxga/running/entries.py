"""The one-call entries: `minimize`, `maximize` and `compare`."""

import contextlib
import inspect
import os
from collections.abc import Hashable, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np

from jaxga.analysis.conclusion import require_an_answer
from jaxga.analysis.result import Result
from jaxga.analysis.study import Study
from jaxga.base import checks, devices, functions, machine, random, transfer
from jaxga.engine.algorithm import Algorithm
from jaxga.engine.budget import Budget, expected
from jaxga.engine.goal import Goal
from jaxga.engine.search import Search
from jaxga.engine.sharing import share_structure
from jaxga.objectives import Constrained, Objective, as_task
from jaxga.objectives.evaluator import Evaluator
from jaxga.presets import as_ga
from jaxga.running.checkpoint import Checkpoint, as_path
from jaxga.running.device import DeviceRuns
from jaxga.running.external import ExternalRuns
from jaxga.running.gpu.fusing import ON_THE_HOST
from jaxga.running.python import on_the_cpu
from jaxga.running.sequence import Callback, Work, run_all
from jaxga.storage import lock


def minimize(
    objective: Objective,
    algorithm: Any,
    *,
    key: Any = 0,
    runs: int | None = None,
    evaluations: float | None = None,
    generations: float | None = None,
    target: float | None = None,
    patience: float | None = None,
    seconds: float | None = None,
    constraints: Any = None,
    initial: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    callback: Callback | None = None,
    progress: bool = True,
    fused: bool | None = None,
) -> Result:
    """Search for the solution with the smallest value.

    Of the stops, the first that is met ends a run. Ctrl-C returns the result so far, and any
    exception carries it as `result`.

    Args:
        objective: A JAX function from one solution to a number or an `Evaluation`, or a wrapper
            like `External`.
        algorithm: A GA, or a space to search with the `presets.default` for this budget and
            this kind of objective.
        key: A seed or a JAX key. Run i depends on it and on i alone.
        runs: How many independent runs to make. Every array of the result then gains a leading
            axis of that length.
        evaluations: Stop within so many evaluations for each run: exactly there for an `External`
            objective, and otherwise at the last whole generation. With no other stop, or only a
            `target`, this is 100,000.
        generations: Stop so many generations after the first population.
        target: Stop a run once it has a feasible value that is this good.
        patience: Stop a run after so many generations without a better solution.
        seconds: Stop after about this long, compiling aside.
        constraints: A function `g`, or a list of them; solutions with `g(x) <= 0` are feasible.
        initial: One solution or several, which take the first places in every first population;
            or a batch of solutions for each run, such as an earlier `result.population`.
        checkpoint: A file to save to every so often, and to resume from if it exists.
        callback: Gets the result so far a few times a second, and after each generation of a Python
            objective. If it returns true, the search stops.
        progress: Whether to show a bar once the work has lasted two seconds.
        fused: Whether an NVIDIA GPU runs the search as one kernel. By default it does where that
            should be faster; `explain` tells. `False` forces XLA. `True` forces the kernel, and
            raises if there can be none.

    >>> import jaxga
    >>> result = minimize(jaxga.problems.sphere, jaxga.Real(-5, 5, shape=3), evaluations=5000)
    >>> bool(result.value < 1e-3), result.evaluations, result.stop_reason
    (True, 4992, 'evaluations')
    """
    return _alone(**locals(), maximize=False)


def maximize(objective: Objective, algorithm: Any, **options: Any) -> Result:
    """Search for the solution with the largest value. The arguments are those of `minimize`."""
    return _alone(objective, algorithm, **options, maximize=True)


maximize.__signature__ = inspect.signature(minimize)  # type: ignore[attr-defined]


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
    callback: Callback | None = None,
    progress: bool = True,
    fused: bool | None = None,
) -> Study:
    """Run several algorithms from the same first populations, one after another.

    The other arguments are those of `minimize`. The stops and the callback apply to each algorithm.

    Args:
        algorithms: A name for each GA, or for each space to search with `presets.default`.
        runs: How many runs each algorithm makes.
        maximize: Whether larger values are better.
    """
    if not isinstance(algorithms, Mapping) or not algorithms:
        raise TypeError(f"algorithms must be a dict with a name for each GA; got {algorithms!r}")
    if constraints is not None:
        objective = Constrained(objective, constraints)
    evaluator, sign = Evaluator.of(objective), -1.0 if maximize else 1.0
    if evaluator and transfer.process_count() > 1:
        raise ValueError(
            "under jax.distributed, every process would evaluate an External objective on its "
            "own. Search from one process, and give External an executor"
        )
    engine = on_the_cpu if evaluator else contextlib.nullcontext
    with engine():
        key, runs = random.as_key(key), checks.whole("runs", runs, 1)
        foreseen = expected(evaluations, generations, target, patience, seconds)
        asked = {
            name: as_ga(algorithm, foreseen, objective) for name, algorithm in algorithms.items()
        }
        checks.require_host(objective, key, list(asked.values()), initial)
    goal = Goal.of(target, patience, sign)
    if not isinstance(fused, bool | np.bool_ | None):
        raise TypeError(f"fused must be True, False or None; got {fused!r}")
    if fused and evaluator:
        raise ValueError(f"fused=True, but {ON_THE_HOST}")
    if not (callback is None or callable(callback)):
        raise TypeError(f"callback must be a function of the result so far; got {callback!r}")
    functions.forget()

    def planned(name: Hashable, ga: Algorithm) -> Work:
        def search() -> Search:
            return Search.of(ga, as_task(objective).replace(sign=sign), initial, goal, runs)

        own: ExternalRuns | DeviceRuns
        if evaluator:
            own = ExternalRuns(ga, key, runs, sign, initial, goal, evaluator)
        else:
            x64 = jax.config.jax_enable_x64 or bool(file and file.is_widened(name))
            own = DeviceRuns(search, key, runs, x64, pool, fused)
        return own, Budget.of(own.search, evaluations, generations, seconds, patience)

    path = None if checkpoint is None else as_path(checkpoint)
    locked = lock.writing(path) if path else contextlib.nullcontext()
    with locked, ThreadPoolExecutor(machine.cores()) as pool:
        with engine():
            file = Checkpoint(path, asked) if path else None
            gas = file.algorithms if file else asked
            # On an accelerator, each branch of a shared program would wait for the host.
            shared = gas if devices.accelerated() else share_structure(gas)
            work = {name: planned(name, ga) for name, ga in shared.items()}
        if file:
            for name, (own, budget) in work.items():
                file.attach(name, own, budget)
        results = run_all(work, file, callback, progress)
    require_an_answer(list(results.values()))
    return Study(results)


def _alone(
    objective: Objective,
    algorithm: Any,
    runs: int | None = None,
    callback: Any = None,
    **options: Any,
) -> Result:
    def told(result: Result) -> object:
        return callback(result[0])

    own, count = (told if callable(callback) else callback, 1) if runs is None else (callback, runs)

    def only(study: Study) -> Result:
        return study[""][0] if runs is None else study[""]

    try:
        return only(compare(objective, {"": algorithm}, runs=count, callback=own, **options))
    except BaseException as error:
        if isinstance(study := vars(error).get("result"), Study):
            vars(error)["result"] = only(study)
        raise
