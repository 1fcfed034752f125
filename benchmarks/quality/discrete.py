"""Generated problems on permutations and subsets."""

import functools

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import jaxga
from benchmarks.quality.problem import Problem

_MACHINES = 8


@functools.cache
def tour(size: int, seed: int) -> Problem:
    salesman = jaxga.problems.Salesman.random(size, seed)
    return Problem(salesman.length, jaxga.Permutation(size, cyclic=True), salesman.optimum())


def assignment(size: int, seed: int) -> Problem:
    """Quadratic assignment: offices on a grid, with random traffic between 60% of the pairs."""
    generator = np.random.default_rng(seed)
    places = np.stack(np.divmod(np.arange(size), round(size**0.5)), axis=1)
    distances = jnp.asarray(abs(places[:, None] - places).sum(axis=-1), float)
    traffic = generator.integers(1, 10, (size, size)) * (generator.random((size, size)) < 0.6)

    def cost(order: Array) -> Array:
        return jnp.sum(np.triu(traffic, 1) * distances[order][:, order])

    return Problem(cost, jaxga.Permutation(size), None)


def flow_shop(size: int, seed: int) -> Problem:
    """The time that jobs take to pass through all machines in one order, drawn as Taillard did."""
    times = jnp.asarray(np.random.default_rng(seed).integers(1, 100, (_MACHINES, size)), float)

    def makespan(order: Array) -> Array:
        def through(ready: Array, own: Array) -> tuple[Array, None]:
            busy = jnp.cumsum(own)
            return busy + jax.lax.cummax(ready - busy + own), None

        return jax.lax.scan(through, jnp.zeros(size), times[:, order])[0][-1]

    return Problem(makespan, jaxga.Permutation(size), None)


def depots(size: int, seed: int) -> Problem:
    """Choose a tenth of some towns, so that the distances to the nearest of them are least."""
    distances = jnp.asarray(jaxga.problems.Salesman.random(size, seed).distances, float)
    space = jaxga.Subset(size, size // 10)
    return Problem(lambda chosen: distances[chosen].min(axis=0).sum(), space, None)
