"""The workloads of the speed benchmark. The objectives are trivial, so the engine is timed."""

from dataclasses import dataclass
from typing import ClassVar

import jax.numpy as jnp
from jax import Array

import jaxga
from jaxga import crossover, mutation, presets, selection

BOUND = 5.12


@dataclass(frozen=True)
class Workload:
    runs: int
    population: int
    genes: int
    generations: int

    kind: ClassVar = "reals"

    @staticmethod
    def objective(solution: Array) -> Array:
        return jaxga.problems.sphere(solution)

    def peer_objective(self, reals: Array) -> Array:
        return self.objective(reals)

    def __str__(self) -> str:
        return (
            f"{self.runs} runs x {self.population:,} members x {self.genes:,} {self.kind}, "
            f"{self.generations} generations"
        )

    @property
    def gene_generations(self) -> int:
        return self.runs * self.population * self.genes * self.generations

    def algorithms(self) -> dict[str, jaxga.GA]:
        space, size = jaxga.Real(-BOUND, BOUND, self.genes), self.population
        like_evosax = jaxga.Breed(
            selection.Truncation(0.5),
            crossover.Uniform(rate=1),
            mutation.Gaussian(sigma=1 / (2 * BOUND), rate=1),
        )
        return {
            "traditional": presets.traditional(
                space, population_size=size, tournament_size=3, mutation_rate=1 / self.genes
            ),
            "adaptive": presets.adaptive(space, population_size=size),
            "default": presets.default(space, population_size=size),
            "with evosax's operators": jaxga.GA(space, size, size, like_evosax),
        }


class BitsWorkload(Workload):
    """OneMax. evosax has no bits, so it searches reals and reads their signs."""

    kind = "bits"

    @staticmethod
    def objective(solution: Array) -> Array:
        return -jnp.sum(solution)

    def peer_objective(self, reals: Array) -> Array:
        return self.objective(reals > 0).astype(float)

    def algorithms(self) -> dict[str, jaxga.GA]:
        space, size = jaxga.Bits(self.genes), self.population
        breed = jaxga.Breed(selection.Tournament(3), crossover.Uniform(), mutation.Flip())
        return {
            "traditional": jaxga.GA(space, size, variation=breed),
            "adaptive": presets.adaptive(space, population_size=size),
            "default": presets.default(space, population_size=size),
        }


WORKLOADS = {
    "paper": Workload(runs=16, population=100, genes=20, generations=500),
    "bits": BitsWorkload(runs=16, population=256, genes=1024, generations=20),
}
