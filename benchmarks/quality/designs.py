"""Generated designs with integers or constraints, each built around a known optimum of 0."""

from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array

import jaxga
from benchmarks.quality.problem import Problem

_EQUAL = 1e-4


def mixed_integer(size: int, seed: int) -> Problem:
    """A rotated bowl with ripples, in which half the genes are integers."""
    generator, whole = np.random.default_rng(seed), size // 2
    best = np.append(generator.integers(-8, 9, whole), generator.uniform(-8, 8, size - whole))
    axes = np.linalg.qr(generator.normal(size=(size, size)))[0] * np.geomspace(0.3, 3, size)

    def cost(design: dict[str, Array]) -> Array:
        offset = jnp.concatenate([design["n"], design["x"]]) - best
        return jnp.sum((offset @ axes) ** 2 + jnp.sin(2 * offset) ** 2)

    space = {"n": jaxga.Integer(-10, 10, whole), "x": jaxga.Real(-10, 10, size - whole)}
    return Problem(cost, space, 0)


def constrained(size: int, seed: int, equalities: int = 0) -> Problem:
    """A slope whose optimum lies on the rims of several balls, of which some may be hollow."""
    generator = np.random.default_rng(seed)
    best, normals = generator.uniform(-2, 2, size), generator.normal(size=(size // 2, size))
    normals /= np.linalg.norm(normals, axis=1, keepdims=True)
    radii = generator.uniform(4, 8, len(normals))
    centres, slope = (
        best - radii[:, None] * normals,
        generator.uniform(1, 3, len(normals)) @ normals,
    )

    def cost(x: Array) -> Any:
        beyond = jnp.linalg.norm(x - centres, axis=1) - radii
        margins = jnp.concatenate([abs(beyond[:equalities]) - _EQUAL, beyond[equalities:]])
        return jaxga.Evaluation((best - x) @ slope, margins)

    return Problem(cost, jaxga.Real(-5, 5, size), 0)


def equality(size: int, seed: int) -> Problem:
    return constrained(size, seed, equalities=2)
