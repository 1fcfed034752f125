"""Generated problems like the tuning of a model: a few mixed settings, of unequal weight."""

from typing import Any

import jax.numpy as jnp
import numpy as np

from benchmarks.quality.problem import Problem
from jaxga import Choice, Integer, Real


def tuning(size: int, seed: int) -> Problem:
    """A loss with a floor of 0.

    Each option of a choice has its own cost and moves the best numbers a little. The numbers
    interact, have ripples, and level off far from their best, as a model that learns nothing does.
    """
    generator = np.random.default_rng(seed)
    choices = max(size // 3, 1)
    numbers, options = size - choices, 3 + np.arange(choices) % 3
    kinds = [Real(1e-5, 1, log=True), Integer(1, 12), Real(0, 1), Real(1e-2, 1e3, log=True)]
    space: dict[str, Any] = {f"n{i:02}": kinds[i % 4] for i in range(numbers)}
    space |= {f"c{i:02}": Choice(range(count)) for i, count in enumerate(options)}
    best = generator.uniform(0.05, 0.95, numbers)
    best[1::4] = np.round(best[1::4] * 11) / 11
    weights = 10 ** generator.uniform(-1, 0.7, numbers)
    mixing = weights[:, None] * (
        np.eye(numbers) + 0.5 * generator.normal(size=(numbers,) * 2) / numbers**0.5
    )
    costs = [generator.permutation(count) * generator.uniform(0.02, 0.2) for count in options]
    shifts = [generator.normal(0, 0.1, (len(own), numbers)) * (own > 0)[:, None] for own in costs]
    ripple = generator.choice([0, 0.01, 0.03])

    def unit(part: Any, value: Any) -> Any:
        low, high, value = (
            jnp.log(x) if getattr(part, "log", 0) else x for x in (part.low, part.high, value)
        )
        return (value - low) / (high - low)

    def loss(settings: dict[str, Any]) -> Any:
        picks = [settings[name] for name in space if name.startswith("c")]
        point = jnp.stack([unit(space[n], settings[n]) for n in space if n.startswith("n")])
        offset = (
            point - best - sum(jnp.asarray(s)[pick] for s, pick in zip(shifts, picks, strict=True))
        )
        distance = jnp.sum((mixing @ offset) ** 2) + ripple * jnp.sum(jnp.sin(12 * offset) ** 2)
        distance += sum(jnp.asarray(c)[pick] for c, pick in zip(costs, picks, strict=True))
        return distance / (1 + distance) + 0.002 * distance

    return Problem(loss, space, 0)
