"""DEAP's `eaSimple`, with tournaments of 3."""

import random
from functools import partial
from typing import Any

from deap import algorithms, base, tools

from benchmarks.timing import Contender
from benchmarks.workloads import Workload


class Cost(base.Fitness):
    weights = (-1.0,)


class Individual(list):
    def __init__(self, genes: Any, costs: tuple[float, ...] = ()) -> None:
        super().__init__(genes)
        self.fitness = Cost(costs)


def toolbox(mate: Any, mutate: Any) -> Any:
    box = base.Toolbox()
    # DEAP's own clone is a deepcopy, which would take most of its time.
    box.register("clone", lambda member: Individual(member, member.fitness.values))
    box.register("select", tools.selTournament, tournsize=3)
    box.register("mate", mate)
    box.register("mutate", mutate)
    return box


def contender(workload: Workload) -> Contender:
    """Return one run."""
    low, high = workload.bounds
    draw = partial(random.randint if workload.binary else random.uniform, low, high)
    mutate = tools.mutFlipBit if workload.binary else partial(tools.mutGaussian, mu=0, sigma=1)
    box = toolbox(partial(tools.cxUniform, indpb=0.5), partial(mutate, indpb=1 / workload.genes))
    box.register("evaluate", lambda member: (workload.numpy_objective(member),))

    def run() -> None:
        genes = range(workload.genes)
        members = [Individual(draw() for _ in genes) for _ in range(workload.population)]
        algorithms.eaSimple(members, box, 0.8, 1, workload.generations, verbose=False)

    return run
