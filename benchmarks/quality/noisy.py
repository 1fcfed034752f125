"""Generated problems with noise or with many reals: where evolution strategies are at home."""

from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

import jaxga
from benchmarks.quality.problem import Problem

_STEPS, _TICK, _TRACK = 100, 0.04, 2.4
_HELD_OUT = 256  # episodes


def sphere(size: int, seed: int) -> Problem:
    centre = np.random.default_rng(seed).uniform(-3, 3, size)
    return Problem(lambda x: jnp.sum((x - centre) ** 2), jaxga.Real(-5, 5, size), 0)


def noisy_sphere(size: int, seed: int) -> Problem:
    """The sphere with standard normal noise. Its score is the value without the noise."""
    plain = sphere(size, seed)
    objective = jaxga.Noisy(lambda key, x: plain.objective(x) + jax.random.normal(key))
    return Problem(objective, plain.space, 0, plain.objective)


def swing_up(size: int, seed: int) -> Problem:
    """A network with two layers of `size` swings a pole up from a random start, and holds it there.

    Each of 100 steps earns up to 1. The score is the mean shortfall on starts that no search saw.
    """
    length = np.random.default_rng(seed).uniform(0.5, 0.7)
    shapes = [(5, size), (size,), (size, size), (size,), (size,), ()]
    cuts = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])

    def shortfall(key: Array, weights: Array) -> Array:
        parts = zip(jnp.split(weights, cuts[:-1]), shapes, strict=True)
        first, first_bias, second, second_bias, last, bias = (x.reshape(s) for x, s in parts)

        def step(state: Array, _: Any) -> tuple[Array, Array]:
            place, speed, angle, spin = state
            sin, cos = jnp.sin(angle), jnp.cos(angle)
            hidden = jnp.tanh(
                jnp.stack([place, speed / 3, sin, cos, spin / 5]) @ first + first_bias
            )
            push = 10 * jnp.tanh(jnp.tanh(hidden @ second + second_bias) @ last + bias) - speed / 10
            slide = (4 * push - length * spin**2 * sin + 14.73 * sin * cos) / (4 - 1.5 * cos**2)
            turn = 1.5 * (9.82 * sin + slide * cos) / length
            speed, spin = speed + _TICK * slide, spin + _TICK * turn
            moved = jnp.stack([place + _TICK * speed, speed, angle + _TICK * spin, spin])
            on_track = abs(place) < _TRACK
            reward = (1 + cos) / 2 * jnp.cos(jnp.pi / 2 * place / _TRACK)
            return jnp.where(on_track, moved, state), jnp.where(on_track, reward, 0)

        start = jnp.array([0, 0, jnp.pi, 0]) + 0.2 * jax.random.normal(key, (4,))
        return _STEPS - jax.lax.scan(step, start, length=_STEPS)[1].sum()

    def held_out(weights: Array) -> Array:
        keys = jax.random.split(jax.random.key(2**31 - 1), _HELD_OUT)
        return jax.vmap(shortfall, (0, None))(keys, weights).mean()

    return Problem(jaxga.Noisy(shortfall), jaxga.Real(-1, 1, int(cuts[-1])), 0, held_out)
