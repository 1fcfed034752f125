"""The workloads of the speed benchmark. The objectives are trivial, so the engine is timed."""

from dataclasses import dataclass
from typing import Any, ClassVar

import jax.numpy as jnp
import numpy as np
from jax import Array

import jaxga
from jaxga import crossover, mutation, presets, selection

BOUND = 5.12
_OTHER_PRESETS = ("niching", "memetic", "holland", "crowding", "uniqueness")
_CONTROLS = ("random_search", "hill_climbing")


@dataclass(frozen=True)
class Workload:
    """The sphere. `algorithms` are the generational GAs or, with `other_presets`, all the rest."""

    runs: int
    population: int
    genes: int
    generations: int
    other_presets: bool = False

    binary: ClassVar = False
    bounds: ClassVar[tuple[Any, Any]] = (-BOUND, BOUND)

    @staticmethod
    def objective(solution: Array) -> Array:
        return jaxga.problems.sphere(solution)

    def peer_objective(self, reals: Array) -> Array:
        return self.objective(reals)

    @staticmethod
    def numpy_objective(solutions: Any) -> Any:
        return np.square(solutions).sum(axis=-1)

    def __str__(self) -> str:
        return (
            f"{self.runs:,} runs x {self.population:,} members x {self.genes:,} "
            f"{'bits' if self.binary else 'reals'}, {self.generations} generations"
        )

    @property
    def gene_generations(self) -> int:
        return self.runs * self.population * self.genes * self.generations

    @property
    def space(self) -> jaxga.Space:
        return jaxga.Real(-BOUND, BOUND, self.genes)

    def traditional(self) -> jaxga.GA:
        return presets.traditional(
            self.space,
            population_size=self.population,
            tournament_size=3,
            mutation_rate=1 / self.genes,
        )

    def every_preset(self) -> dict[str, jaxga.GA]:
        names = ["adaptive", "default", *_OTHER_PRESETS, *_CONTROLS]
        return {"traditional": self.traditional()} | {
            name: getattr(presets, name)(self.space, population_size=self.population)
            for name in names
            if not (self.binary and name == "memetic")
        }

    def algorithms(self) -> dict[str, Any]:
        every, generational = self.every_preset(), ("traditional", "adaptive", "default")
        if self.other_presets:
            quarter = self.traditional().replace(
                population_size=self.population // 4, offspring=None
            )
            others = {name: ga for name, ga in every.items() if name not in generational}
            return others | {"4 islands": jaxga.Islands(quarter, 4)}
        gas = {name: every[name] for name in generational}
        if not self.binary:
            like_evosax = jaxga.Breed(
                selection.Truncation(0.5),
                crossover.Uniform(rate=1),
                mutation.Gaussian(sigma=1 / (2 * BOUND), rate=1),
            )
            size = self.population
            gas["with evosax's operators"] = jaxga.GA(self.space, size, size, like_evosax)
        return gas

    @property
    def budget(self) -> dict[str, Any]:
        """The stop that gives a GA this workload's generations, or as many children."""
        if self.other_presets:
            return {"evaluations": self.population * (self.generations + 1)}
        return {"generations": self.generations}


class BitsWorkload(Workload):
    """OneMax. evosax has no bits, so it searches reals and reads their signs."""

    binary = True
    bounds = (0, 1)

    @staticmethod
    def objective(solution: Array) -> Array:
        return -jnp.sum(solution)

    def peer_objective(self, reals: Array) -> Array:
        return self.objective(reals > 0).astype(float)

    @staticmethod
    def numpy_objective(solutions: Any) -> Any:
        return -np.sum(solutions, axis=-1, dtype=float)

    @property
    def space(self) -> jaxga.Space:
        return jaxga.Bits(self.genes)

    def traditional(self) -> jaxga.GA:
        breed = jaxga.Breed(selection.Tournament(3), crossover.Uniform(), mutation.Flip())
        return jaxga.GA(self.space, self.population, variation=breed)


WORKLOADS = {
    "paper": Workload(runs=16, population=100, genes=20, generations=500),
    "wide": Workload(runs=1, population=10_000, genes=100, generations=30),
    "long": Workload(runs=4, population=256, genes=10_000, generations=5),
    "bits": BitsWorkload(runs=16, population=256, genes=1024, generations=20),
    "odd": Workload(runs=13, population=77, genes=33, generations=500),
    "paper-presets": Workload(16, 100, 20, 500, other_presets=True),
    "bits-presets": BitsWorkload(16, 256, 1024, 20, other_presets=True),
    "paper-4096": Workload(runs=4096, population=100, genes=20, generations=500),
    "full": Workload(runs=1024, population=1024, genes=100, generations=20),
}
FOR_ACCELERATORS = {"paper-4096", "full"}
