"""PyGAD, with tournaments of 3 and its fastest form of objective: a batch at a time."""

import pygad

from benchmarks.timing import Contender
from benchmarks.workloads import Workload


def contender(workload: Workload) -> Contender:
    """Return one run."""
    low, high = workload.bounds[0], workload.bounds[1] + workload.binary  # integers stop short

    def run() -> None:
        pygad.GA(
            num_generations=workload.generations,
            sol_per_pop=workload.population,
            num_parents_mating=workload.population // 2,
            num_genes=workload.genes,
            gene_type=int if workload.binary else float,
            fitness_func=lambda _, solutions, __: -workload.numpy_objective(solutions),
            fitness_batch_size=workload.population,
            init_range_low=low,
            init_range_high=high,
            parent_selection_type="tournament",
            K_tournament=3,
            crossover_type="uniform",
            mutation_num_genes=1,
            mutation_by_replacement=True,
            random_mutation_min_val=low,
            random_mutation_max_val=high,
            suppress_warnings=True,
        ).run()

    return run
