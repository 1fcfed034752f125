"""One call of an entry: its arguments are checked, its runs planned, and then all are run."""

import contextlib
from collections.abc import Callable, Hashable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import numpy as np

from jaxga.analysis.conclusion import require_an_answer
from jaxga.analysis.report import Report
from jaxga.analysis.study import Study
from jaxga.base import checks, devices, functions, machine, random, transfer
from jaxga.engine.algorithm import FRONT_SIZE, Algorithm
from jaxga.engine.budget import Budget, expected
from jaxga.engine.goal import Goal
from jaxga.engine.search import Search
from jaxga.engine.sharing import share_structure
from jaxga.members.evaluation import Expected
from jaxga.objectives import Constrained, Objective, as_task
from jaxga.objectives.evaluator import Evaluator
from jaxga.objectives.values import direction
from jaxga.operators.survival import Keeper
from jaxga.presets import as_ga
from jaxga.running.checkpoint import Checkpoint, as_path
from jaxga.running.device import DeviceRuns
from jaxga.running.external import ExternalRuns
from jaxga.running.gpu.fusing import ON_THE_HOST
from jaxga.running.python import on_the_cpu
from jaxga.running.sequence import Work, run_all
from jaxga.running.solver import Solver, SolverRuns
from jaxga.storage import lock


class Contest(NamedTuple):
    """An objective, and a GA, a space or a `Solver` to search it with."""

    objective: Objective
    algorithm: Any


def study(
    contests: Mapping[Any, Contest],
    keeper: Keeper | None,
    *,
    key: Any = 0,
    runs: Any,
    evaluations: Any = None,
    generations: Any = None,
    target: Any = None,
    patience: Any = None,
    seconds: Any = None,
    constraints: Any = None,
    initial: Any = None,
    maximize: Any,
    size: Any = FRONT_SIZE,
    checkpoint: Any = None,
    callback: Any = None,
    progress: bool = True,
    fused: Any = None,
) -> Study:
    """Run the algorithms, which must all give the kind of answer that `keeper` does."""
    if keeper and target is not None:
        raise ValueError(
            "a target is for one best value, and this search keeps many solutions. "
            "Stop it with evaluations, seconds, patience or a callback"
        )
    sign, needs = direction(maximize, keeper.expects if keeper else None)
    functions.forget()
    contests = _constrained(contests, constraints)
    solvers = {name: c.algorithm for name, c in contests.items() if isinstance(c.algorithm, Solver)}
    if solvers and not (checkpoint is None and initial is None):
        raise ValueError("a Solver keeps its own state, so it takes no checkpoint and no initial")
    evaluators = _evaluators(contests, solvers, needs)
    engine = on_the_cpu if all(evaluators.values()) else contextlib.nullcontext
    with engine():
        key, runs = random.as_key(key), checks.whole("runs", runs, 1)
        size = checks.whole("size", size, 1)
        foreseen = expected(evaluations, generations, target, patience, seconds)
        asked = {}
        for name, (objective, given) in contests.items():
            given = given.recorder(keeper) if name in solvers else given
            asked[name] = _of_the_kind(as_ga(given, foreseen, objective, keeper, size), keeper)
            checks.require_host(objective, key, asked[name], initial)
    goal = Goal.of(target, patience, sign)
    if not isinstance(fused, bool | np.bool_ | None):
        raise TypeError(f"fused must be True, False or None; got {fused!r}")
    fused = None if fused is None else bool(fused)
    if fused and any(evaluators.values()):
        raise ValueError(f"fused=True, but {ON_THE_HOST}")
    if not (callback is None or callable(callback)):
        raise TypeError(f"callback must be a function of the result so far; got {callback!r}")

    def planned(name: Hashable, ga: Algorithm) -> Work:
        objective, evaluator = contests[name].objective, evaluators[name]

        def search() -> Search:
            task = (
                evaluator.task(sign) if evaluator else as_task(objective, needs).replace(sign=sign)
            )
            return Search.of(ga, task, initial, goal, runs).replace(size=size)

        own: ExternalRuns | DeviceRuns
        if evaluator and name in solvers:
            own = SolverRuns(search, key, runs, evaluator, solvers[name])
        elif evaluator:
            own = ExternalRuns(search, key, runs, evaluator)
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
        work = {}
        for name, ga in shared.items():
            with on_the_cpu() if evaluators[name] else contextlib.nullcontext():
                work[name] = planned(name, ga)
        if file:
            for name, (own, budget) in work.items():
                file.attach(name, own, budget)
        results = run_all(work, file, callback, progress)
    for objective in {id(own): own for own, _ in contests.values()}.values():
        if its := [own for name, own in results.items() if contests[name].objective is objective]:
            require_an_answer(its)
    return Study(results)


def alone(
    objective: Objective,
    algorithm: Any,
    keeper: Keeper | None = None,
    runs: int | None = None,
    callback: Any = None,
    **options: Any,
) -> Any:
    """Run one algorithm, and return its report: with no axis of runs unless `runs` is given."""

    def told(report: Report) -> object:
        return callback(report[0])

    own, count = (told if callable(callback) else callback, 1) if runs is None else (callback, runs)

    def only(study: Study) -> Report:
        return study[""][0] if runs is None else study[""]

    with answering(only):
        contests = {"": Contest(objective, algorithm)}
        return only(study(contests, keeper, runs=count, callback=own, **options))


@contextlib.contextmanager
def answering(form: Callable[[Study], Any]) -> Iterator[None]:
    """Give the result that an exception carries the form in which the call would return it."""
    try:
        yield
    except BaseException as error:
        if isinstance(so_far := vars(error).get("result"), Study):
            vars(error)["result"] = form(so_far)
        raise


def _constrained(contests: Mapping[Any, Contest], constraints: Any) -> Mapping[Any, Contest]:
    if constraints is None:
        return contests
    each = {
        id(objective): Constrained(objective, constraints) for objective, _ in contests.values()
    }
    return {name: Contest(each[id(own)], algorithm) for name, (own, algorithm) in contests.items()}


def _evaluators(
    contests: Mapping[Any, Contest], solvers: Mapping[Any, Solver], needs: Expected
) -> dict[Any, Evaluator | None]:
    """Return what evaluates from the host, for each contest that is not compiled whole."""
    shared = {id(objective): Evaluator.of(objective, needs) for objective, _ in contests.values()}
    evaluators = {name: shared[id(objective)] for name, (objective, _) in contests.items()}
    for name, solver in solvers.items():
        evaluators[name] = evaluators[name] or solver.evaluator(contests[name].objective, needs)
    if any(evaluators.values()) and transfer.process_count() > 1:
        raise ValueError(
            "under jax.distributed, every process would evaluate an External objective, or run a "
            "Solver, on its own. Search from one process, and give External an executor"
        )
    return evaluators


def _of_the_kind(algorithm: Algorithm, keeper: Keeper | None) -> Algorithm:
    own, wanted = (
        k.answer if k else "one best solution, as minimize does" for k in (algorithm.keeper, keeper)
    )
    if own != wanted:
        raise TypeError(f"each algorithm of this call must seek {wanted}; got one that seeks {own}")
    return algorithm
