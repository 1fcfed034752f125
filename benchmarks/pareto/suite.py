"""Sixteen published problems in JAX, at pymoo's usual sizes, with the corners of their fronts."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxga import Evaluation, Real
from jaxga.problems import dtlz2, zdt1, zdt3


class Task(NamedTuple):
    """`name` and `settings` give pymoo's form of the problem, by which all answers are scored."""

    objective: Callable[[Array], Any]
    space: Real
    ideal: Any
    nadir: Any
    name: str
    settings: dict[str, int]


def _concave(first: Array, distance: Array) -> Array:
    return jnp.stack([first, distance - first**2 / distance])


def zdt2(x: Array) -> Array:
    return _concave(x[0], 1 + 9 * x[1:].mean())


def zdt4(x: Array) -> Array:
    distance = 1 + jnp.sum(x[1:] ** 2 + 20 * jnp.sin(2 * jnp.pi * x[1:]) ** 2)
    return jnp.stack([x[0], distance - jnp.sqrt(x[0] * distance)])


def zdt6(x: Array) -> Array:
    first = 1 - jnp.exp(-4 * x[0]) * jnp.sin(6 * jnp.pi * x[0]) ** 6
    return _concave(first, 1 + 9 * x[1:].mean() ** 0.25)


def dtlz1(x: Array) -> Array:
    (a, b), offsets = x[:2], x[2:] - 0.5
    distance = 1 + 100 * jnp.sum(offsets**2 + 2 * jnp.sin(10 * jnp.pi * offsets) ** 2)
    return distance / 2 * jnp.stack([a * b, a * (1 - b), 1 - a])


def dtlz4(x: Array) -> Array:
    return dtlz2(x.at[:2].power(100))


def dtlz7(x: Array) -> Array:
    waves = jnp.sum(x[:2] * (1 + jnp.sin(3 * jnp.pi * x[:2])))
    return jnp.append(x[:2], 3 * (2 + 9 * x[2:].mean()) - waves)


def _multimodal(y: Array, hills: float) -> Array:
    offset = (0.35 - y) / jnp.where(y > 0.35, 1.3, 0.7)
    return (1 + jnp.cos(122 * jnp.pi * (0.5 - offset)) + 4 * hills * offset**2) / (hills + 2)


def _on_the_ellipsoid(groups: list[Array]) -> Array:
    direction = dtlz2(jnp.stack([groups[0], groups[1], 0.5]))
    return groups[2] + jnp.array([2, 4, 6]) * direction


def wfg4(x: Array) -> Array:
    y = _multimodal(x / (2 * jnp.arange(1, len(x) + 1)), 10)
    return _on_the_ellipsoid([1 - y[:2].mean(), 1 - y[2:4].mean(), y[4:].mean()])


def wfg9(x: Array) -> Array:
    y = x / (2 * jnp.arange(1, len(x) + 1))
    later = jnp.cumsum(y[:0:-1])[::-1] / jnp.arange(len(y) - 1, 0, -1)
    y = y.at[:-1].power(jnp.interp(later, jnp.array([0, 0.5, 1]), jnp.array([0.02, 1, 50])))
    places, depths = jnp.array([0, 0.349, 0.35, 0.351, 1]), jnp.array([0.05, 1, 0, 1, 0.05])
    position, distance = jnp.interp(y[:4], places, depths), _multimodal(y[4:], 95)

    def entangled(group: Array) -> Array:
        half = -(-len(group) // 2)
        total = group.sum() + abs(group - group[:, None]).sum()
        return total / (half * (1 + 2 * len(group) - 2 * half))

    first, second = 1 - entangled(position[:2]), 1 - entangled(position[2:])
    return _on_the_ellipsoid([first, second, entangled(distance)])


def bnh(x: Array) -> Evaluation:
    inside = ((x[0] - 5) ** 2 + x[1] ** 2) / 25 - 1
    outside = 1 - ((x[0] - 8) ** 2 + (x[1] + 3) ** 2) / 7.7
    return Evaluation([4 * jnp.sum(x**2), jnp.sum((x - 5) ** 2)], [inside, outside])


def osy(x: Array) -> Evaluation:
    a, b, c, d, e, f = x
    gain = 25 * (a - 2) ** 2 + (b - 2) ** 2 + (c - 1) ** 2 + (d - 4) ** 2 + (e - 1) ** 2
    margins = [1 - (a + b) / 2, (a + b) / 6 - 1, (b - a) / 2 - 1, (a - 3 * b) / 2 - 1]
    margins += [((c - 3) ** 2 + d) / 4 - 1, 1 - ((e - 3) ** 2 + f) / 4]
    return Evaluation([-gain, jnp.sum(x**2)], margins)


def tnk(x: Array) -> Evaluation:
    rim = 1 + 0.1 * jnp.cos(16 * jnp.arctan2(x[0], x[1]))
    return Evaluation(x, [rim - jnp.sum(x**2), 2 * jnp.sum((x - 0.5) ** 2) - 1])


def welded_beam(x: Array) -> Evaluation:
    weld, length, height, width = x
    cost = 1.10471 * weld**2 * length + 0.04811 * height * width * (14 + length)
    area, arm = np.sqrt(2) * weld * length, jnp.hypot(length, weld + height) / 2
    direct = 6000 / area
    twist = 6000 * (14 + length / 2) * arm / (area * (length**2 / 12 + (weld + height) ** 2 / 4))
    shear = jnp.sqrt(direct**2 + twist**2 + direct * twist * length / arm)
    bending = 504_000 / (width * height**2)
    buckling = 64746.022 * (1 - 0.0282346 * height) * height * width**3
    margins = [shear / 13600 - 1, bending / 30000 - 1, (weld - width) / 4.875, 1 - buckling / 6000]
    return Evaluation([cost, 2.1952 / (width * height**3)], margins)


def _task(objective: Any, space: Any, ideal: Any, nadir: Any, objectives: int = 0) -> Task:
    space = Real(0, 1, space) if isinstance(space, int) else space
    settings = {"n_var": space.genes, "n_obj": objectives} if objectives else {}
    return Task(
        objective, space, ideal, nadir, getattr(objective, "func", objective).__name__, settings
    )


_WFG = Real(0, 2 * np.arange(1, 25))
TASKS = {
    "zdt1": _task(zdt1, 30, 0, 1),
    "zdt2": _task(zdt2, 30, 0, 1),
    "zdt3": _task(zdt3, 30, (0, -0.773369), (0.851833, 1)),
    "zdt4": _task(zdt4, Real([0] + [-5] * 9, [1] + [5] * 9), 0, 1),
    "zdt6": _task(zdt6, 10, (0.280775, 0), (1, 0.921165)),
    "dtlz1": _task(dtlz1, 7, 0, 0.5, 3),
    "dtlz2": _task(dtlz2, 12, 0, 1, 3),
    "dtlz4": _task(dtlz4, 12, 0, 1, 3),
    "dtlz7": _task(dtlz7, 22, (0, 0, 2.61401), (0.8594, 0.8594, 6), 3),
    "wfg4": _task(wfg4, _WFG, 0, (2, 4, 6), 3),
    "wfg9": _task(wfg9, _WFG, 0, (2, 4, 6), 3),
    "bnh": _task(bnh, Real(0, [5, 3]), (0, 4), (136, 50)),
    "osy": _task(osy, Real([0, 0, 1, 0, 1, 0], [10, 10, 5, 6, 5, 10]), (-274, 4), (-42, 76)),
    "tnk": _task(tnk, Real([0, 1e-30], np.pi - 2e-7), 0.041664, 1.03845),
    "welded-beam": _task(
        welded_beam,
        Real([0.125, 0.1, 0.1, 0.125], [5, 10, 10, 5]),
        (2.38096, 0.00043904),
        (36.4209, 0.0157592),
    ),
    "dtlz2-5": _task(partial(dtlz2, objectives=5), 14, 0, 1, 5),
}
