"""evosax's evolution strategies on a generated problem. Each answers with its last mean."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
import optax
from evosax import algorithms

import jaxga
from benchmarks.quality.problem import Problem

# The members, and the first deviation as a share of the range. The best of these is reported.
SETTINGS = [(32, 0.05), (128, 0.05), (32, 0.2)]


def solve(name: str, members: int, reach: float, problem: Problem, budget: int, runs: int) -> Any:
    space, generations = problem.space, max(budget // members, 1)
    low, high = space.low, space.high
    deviation, centre = reach * (high - low), np.full(space.genes, (low + high) / 2, np.float32)
    noisy = isinstance(problem.objective, jaxga.Noisy)
    cost = problem.objective.fn if noisy else lambda _, x: problem.objective(x)
    options: dict[str, Any] = {}
    if name != "Sep_CMA_ES":  # these follow a gradient, at a rate that falls to a hundredth
        rates = optax.exponential_decay(deviation / 4, generations, 0.01)
        options["optimizer"] = optax.adam(rates)
    if name == "Open_ES":
        options["std_schedule"] = optax.constant_schedule(deviation)
    strategy = getattr(algorithms, name)(members, centre, **options)
    settings = strategy.default_params
    if name != "Open_ES":
        settings = settings.replace(std_init=jnp.float32(deviation))

    def generation(state: Any, key: Any) -> tuple[Any, None]:
        ask_key, noise_key, tell_key = jax.random.split(key, 3)
        solutions, state = strategy.ask(ask_key, state, settings)
        costs = jax.vmap(cost)(jax.random.split(noise_key, members), solutions.clip(low, high))
        return strategy.tell(tell_key, solutions, costs, state, settings)[0], None

    def run(key: Any) -> Any:
        state = strategy.init(
            key, centre + deviation * jax.random.normal(key, centre.shape), settings
        )
        return jax.lax.scan(generation, state, jax.random.split(key, generations))[0].mean

    return jax.lax.map(run, jax.random.split(jax.random.key(0), runs)).clip(low, high)
