"""pygmo's `sga`, all in C++: the objective is a built-in one, so that no Python call slows it."""

import pygmo

from benchmarks.timing import Contender
from benchmarks.workloads import Workload


def contender(workload: Workload) -> Contender:
    """Return one run on Rosenbrock's function, the cheapest built in; on bits too."""
    algorithm = pygmo.sga(
        gen=workload.generations,
        cr=0.5,
        m=1 / workload.genes,
        param_s=3,
        crossover="binomial",
        mutation="uniform",
        selection="tournament",
    )
    problem = pygmo.problem(pygmo.rosenbrock(workload.genes))
    return lambda: pygmo.algorithm(algorithm).evolve(pygmo.population(problem, workload.population))
