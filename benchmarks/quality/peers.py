"""The peers as solvers of one trial, each at its documented settings and 100 members."""

import functools
import random
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from benchmarks.quality.suites import Trial

POPULATION = 100


def each(solve: Callable[[Trial], Any]) -> Callable[[Sequence[Trial]], Any]:
    return functools.partial(_in_turn, solve)


def _in_turn(solve: Callable[[Trial], Any], trials: Sequence[Trial]) -> list[Any]:
    return [solve(trial) for trial in trials]


def pymoo_ga(trial: Trial) -> np.ndarray:
    from pymoo.algorithms.soo.nonconvex.ga import BGA, GA

    return _with_pymoo((BGA if trial.binary else GA)(pop_size=POPULATION), trial)


def pymoo_niching(trial: Trial) -> np.ndarray:
    from pymoo.algorithms.soo.nonconvex.ga_niching import NicheGA

    return _with_pymoo(NicheGA(pop_size=POPULATION), trial)


def _with_pymoo(algorithm: Any, trial: Trial) -> np.ndarray:
    from pymoo.optimize import minimize

    from benchmarks.peers.pymoo_peer import Vectorized

    problem = Vectorized(trial.genes, trial.bounds, trial.costs)
    outcome = minimize(problem, algorithm, ("n_eval", trial.budget), seed=trial.seed)
    return np.concatenate([outcome.pop.get("X"), outcome.opt.get("X")])


def deap_ga(trial: Trial) -> None:
    """DEAP's OneMax tutorial: tournaments of 3, two-point crossover at 0.5, mutation at 0.2."""
    from deap import algorithms, tools

    from benchmarks.peers.deap_peer import Individual, toolbox

    random.seed(trial.seed)
    operators = toolbox(tools.cxTwoPoint, functools.partial(tools.mutFlipBit, indpb=0.05))
    members = [Individual(random.choices((0, 1), k=trial.genes)) for _ in range(POPULATION)]
    while not trial.done:
        changed = [member for member in members if not member.fitness.valid]
        for member, cost in zip(changed, trial.costs(changed), strict=True):
            member.fitness.values = (cost,)
        members = algorithms.varAnd(operators.select(members, POPULATION), operators, 0.5, 0.2)


def one_plus_one(trial: Trial) -> None:
    """The (1+1) EA: each bit flips with chance 1/n, given that at least one does."""
    generator = np.random.default_rng(trial.seed)
    best = generator.random(trial.genes) < 0.5
    trial.costs(best)
    while not trial.done:
        flips, record = generator.random(trial.genes) < 1 / trial.genes, trial.best
        if flips.any() and trial.costs(best ^ flips)[0] <= record:
            best ^= flips


def evosax_ga(name: str, trial: Trial) -> None:
    import jax

    algorithm = _evosax_algorithm(name, trial.genes)
    settings, shape = algorithm.default_params, (POPULATION, trial.genes)
    generator = np.random.default_rng(trial.seed)

    def key() -> Any:
        return jax.random.key(generator.integers(2**31))

    members = generator.uniform(*trial.bounds, shape).astype(np.float32)
    state = algorithm.init(key(), members, trial.costs(members), settings)
    while not trial.done:
        members, state = algorithm.ask(key(), state, settings)
        state, _ = algorithm.tell(key(), members, trial.costs(members), state, settings)


@functools.cache  # evosax compiles anew for each object
def _evosax_algorithm(name: str, genes: int) -> Any:
    from evosax import algorithms

    return getattr(algorithms, name)(POPULATION, np.zeros(genes, np.float32))


def ipop_cma(trial: Trial) -> None:
    """CMA-ES, restarted with twice the population each time that it stops."""
    import cma

    generator = np.random.default_rng(trial.seed)
    options: dict[str, Any] = {"verbose": -9}
    while not trial.done:
        options["seed"] = int(generator.integers(1, 2**31))
        strategy = cma.CMAEvolutionStrategy(generator.uniform(-4, 4, trial.genes), 2, options)
        while not (trial.done or strategy.stop()):
            members = strategy.ask()
            strategy.tell(members, list(trial.costs(members)))
        options["popsize"] = 2 * strategy.popsize
