"""evosax's SimpleGA: truncation to the best half, uniform crossover, Gaussian noise."""

import os
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import jax.numpy as jnp
from evosax.algorithms import SimpleGA
from jax import Array

from benchmarks.timing import Contender
from benchmarks.workloads import BOUND, Workload


def contender(workload: Workload, threaded: bool) -> Contender:
    """Return all runs as jit(vmap(scan)); if `threaded`, a share of them on each core."""
    algorithm = SimpleGA(workload.population, jnp.zeros(workload.genes))
    params = algorithm.default_params.replace(crossover_rate=0.5)
    evaluate = jax.vmap(workload.peer_objective)

    def step(state: Any, key: Array) -> tuple[Any, Array]:
        ask_key, tell_key = jax.random.split(key)
        population, state = algorithm.ask(ask_key, state, params)
        state, metrics = algorithm.tell(tell_key, population, evaluate(population), state, params)
        return state, metrics["best_fitness"]

    def run(key: Array) -> Any:
        sample_key, init_key, loop_key = jax.random.split(key, 3)
        shape = workload.population, workload.genes
        population = jax.random.uniform(sample_key, shape, minval=-BOUND, maxval=BOUND)
        state = algorithm.init(init_key, population, evaluate(population), params)
        return jax.lax.scan(step, state, jax.random.split(loop_key, workload.generations))

    runs = jax.jit(jax.vmap(run))
    keys = jax.random.split(jax.random.key(0), workload.runs)
    if not threaded:
        return lambda: runs(keys)
    shares = jnp.array_split(keys, min(os.cpu_count() or 1, workload.runs))

    def on_threads() -> Any:
        with ThreadPoolExecutor(len(shares)) as pool:
            return list(pool.map(lambda share: jax.block_until_ready(runs(share)), shares))

    return on_threads
