"""The one-call entries: `minimize`, `maximize`, `pareto`, `illuminate` and `compare`."""

import inspect
import os
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from jaxga import presets
from jaxga.analysis.archive import Archive
from jaxga.analysis.front import Front
from jaxga.analysis.result import Result
from jaxga.analysis.study import Study
from jaxga.analysis.suite import Suite
from jaxga.engine.algorithm import FRONT_SIZE, Algorithm
from jaxga.objectives import Objective
from jaxga.operators import survival
from jaxga.problems import Problem
from jaxga.running import call
from jaxga.running.call import Contest
from jaxga.running.sequence import Callback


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
        algorithm: A GA, a `Solver`, or a space to search with the `presets.default` for this
            budget and this kind of objective.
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
    return call.alone(**locals(), maximize=False)


def maximize(objective: Objective, algorithm: Any, **options: Any) -> Result:
    """Search for the solution with the largest value. The arguments are those of `minimize`."""
    return call.alone(objective, algorithm, **options, maximize=True)


maximize.__signature__ = inspect.signature(minimize)  # type: ignore[attr-defined]


def pareto(
    objective: Objective,
    space_or_ga: Any,
    *,
    maximize: Any = False,
    size: int = FRONT_SIZE,
    key: Any = 0,
    runs: int | None = None,
    evaluations: float | None = None,
    generations: float | None = None,
    target: None = None,
    patience: float | None = None,
    seconds: float | None = None,
    constraints: Any = None,
    initial: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    callback: Callback | None = None,
    progress: bool = True,
    fused: bool | None = None,
) -> Front:
    """Search for the best trade-offs between several objectives.

    The other arguments are those of `minimize`.

    Args:
        objective: Like that of `minimize`, but it returns a vector, a list or a tuple of values.
        space_or_ga: A space to search with `presets.pareto`, or a GA such as `presets.nsga2`.
        maximize: Whether larger values are better: one flag for all, or one for each objective.
        size: The most solutions to return.
        target: Is refused, as a front has no one value.
        patience: Stop a run after so many generations that add nothing to its front.

    >>> import jaxga
    >>> front = pareto(lambda n: (n**2, (n - 3) ** 2), jaxga.Integer(-9, 9), evaluations=500)
    >>> front.solutions.tolist(), front.pick([1, 9])[0]
    ([0, 1, 2, 3], 2)
    """
    options = dict(locals())
    return call.alone(
        algorithm=options.pop("space_or_ga"), keeper=survival.Hypervolume(), **options
    )


def illuminate(
    objective: Objective,
    space_or_ga: Any,
    cells: survival.Illuminating | None = None,
    *,
    maximize: bool = False,
    key: Any = 0,
    runs: int | None = None,
    evaluations: float | None = None,
    generations: float | None = None,
    target: None = None,
    patience: float | None = None,
    seconds: float | None = None,
    constraints: Any = None,
    initial: Any = None,
    checkpoint: str | os.PathLike[str] | None = None,
    callback: Callback | None = None,
    progress: bool = True,
    fused: bool | None = None,
) -> Archive:
    """Search for the best solution of every kind of behaviour.

    The other arguments are those of `minimize`.

    Args:
        objective: Like that of `minimize`, but it returns `Evaluation(value, features=...)`.
        space_or_ga: A space to search with `presets.illuminate`, or a GA such as
            `presets.map_elites`. Any other GA gets the cells for its survival.
        cells: A `Grid`, a `Voronoi` or a `Novelty`. A GA that has its own needs none.
        maximize: Whether larger values are better.
        target: Is refused, as an archive has no one value.
        patience: Stop a run after so many generations in which no child enters its archive.

    >>> import jax.numpy as jnp
    >>> import jaxga
    >>> def cheapest(bits):
    ...     return jaxga.Evaluation(bits @ jnp.array([3, 1, 2]), features=bits.sum())
    >>> illuminate(cheapest, jaxga.Bits(3), jaxga.Grid(0, 4, 4), evaluations=200).values.tolist()
    [0.0, 1.0, 3.0, 6.0]
    """
    options = dict(locals())
    algorithm, keeper = options.pop("space_or_ga"), options.pop("cells")
    if isinstance(algorithm, Algorithm) and keeper is None:
        keeper = algorithm.keeper
    presets.checked_cells(keeper)
    if isinstance(algorithm, Algorithm) and algorithm.keeper is None:
        algorithm = algorithm.with_island(algorithm.island.replace(survival=keeper))
    return call.alone(algorithm=algorithm, keeper=keeper, **options)


def compare(
    objective: Objective | Mapping[Any, Any],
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
    maximize: Any = False,
    size: int = FRONT_SIZE,
    checkpoint: str | os.PathLike[str] | None = None,
    callback: Callback | None = None,
    progress: bool = True,
    fused: bool | None = None,
) -> Any:
    """Run several algorithms from the same first populations, one after another.

    It returns a `Study`, or for several problems a `Suite`. The other arguments are those of
    `minimize`. The stops and the callback apply to each algorithm on each problem.
    If the GAs are for `pareto`, the study holds fronts and ranks them by hypervolume. If they are
    for `illuminate`, it holds archives and ranks them by QD score.

    Args:
        objective: Like that of `minimize`, or a dict with a name for each of several problems. A
            problem is a pair of an objective and its space, or an objective alone.
        algorithms: A name for each GA, `Solver`, or space to search with the default; `sweep` makes
            such a dict. For problems that have a space, give functions of it, such as presets.
        runs: How many runs each algorithm makes.
        maximize: Whether larger values are better; for fronts, it may be a flag for each objective.
        size: The most solutions in a front.
    """
    options = dict(locals())
    if not isinstance(algorithms, Mapping) or not algorithms:
        raise TypeError(f"algorithms must be a dict with a name for each GA; got {algorithms!r}")
    del options["objective"], options["algorithms"]
    if not isinstance(objective, Mapping):
        return _study({name: Contest(objective, own) for name, own in algorithms.items()}, options)
    if not objective:
        raise ValueError("objective must hold at least one problem; got an empty dict")
    contests = {
        (title, name): _contest(problem, algorithm)
        for title, problem in objective.items()
        for name, algorithm in algorithms.items()
    }
    with call.answering(_by_problem):
        return _by_problem(_study(contests, options))


def _study(contests: Mapping[Any, Contest], options: dict[str, Any]) -> Study:
    keepers = (ga.keeper for _, ga in contests.values() if isinstance(ga, Algorithm))
    return call.study(contests, next(keepers, None), **options)


def _contest(problem: Any, algorithm: Any) -> Contest:
    if isinstance(problem, Problem):
        problem = problem.objective, problem.space
    if not isinstance(problem, tuple | list):
        return Contest(problem, algorithm)
    if len(problem) != 2 or not callable(algorithm):
        raise TypeError(
            "a problem with a space must be (objective, space), and each algorithm a function of "
            f"the space, such as presets.adaptive; got {problem!r} and {algorithm!r}"
        )
    objective, space = problem
    # As a bare space, the default is chosen for the budget and for the kind of objective.
    return Contest(objective, space if algorithm is presets.default else algorithm(space))


def _by_problem(study: Study) -> Suite:
    results = defaultdict[Any, dict[Any, Any]](dict)
    for (problem, name), result in study.items():
        results[problem][name] = result
    return Suite({problem: Study(own) for problem, own in results.items()})
