"""The GA rows of Mauldin's table as a plain NumPy loop: one run and one child at a time."""

import math
from collections.abc import Callable

import numpy as np

from jaxga.problems import DE_JONG

POPULATION, BITS, FLIP_RATE, MAX_FLIPS = 50, 32, 0.0001, 64

_GRID = np.array([-32, -16, 0, 16, 32])
_HOLES, _DEPTHS = np.stack([np.tile(_GRID, 5), np.repeat(_GRID, 5)], axis=1), np.arange(1, 26)
_WEIGHTS = np.arange(1, 31)

FUNCTIONS: dict[str, Callable[[np.ndarray, np.random.Generator], float]] = {
    "F1": lambda x, rng: x @ x,
    "F2": lambda x, rng: 100 * (x[0] ** 2 - x[1]) ** 2 + (1 - x[0]) ** 2,
    "F3": lambda x, rng: np.trunc(x).sum(),
    "F4": lambda x, rng: _WEIGHTS @ x**4 + rng.normal(),
    "F5": lambda x, rng: 1 / (0.002 + (1 / (_DEPTHS + ((x - _HOLES) ** 6).sum(axis=1))).sum()),
}
# Each row's uniqueness and whether it has crowding.
ROWS = [(0, False), (0, True), *((distance, False) for distance in (1, 2, 4, 8, 12)), (12, True)]


def run(function: str, distance: int, crowding: bool, seed: int, trials: int) -> list[float]:
    """Return one run's on-line, off-line and best scores."""
    problem, rng = DE_JONG[function], np.random.default_rng(seed)
    low, high = float(problem.space.low), float(problem.space.high)
    length = problem.space.genes * BITS
    place_values = (high - low) * 0.5 ** np.arange(1, BITS + 1)

    def evaluate(genome: np.ndarray) -> float:
        return FUNCTIONS[function](low + genome.reshape(-1, BITS) @ place_values, rng)

    pool = rng.random((POPULATION, length)) < 0.5
    log = [evaluate(genome) for genome in pool]
    values = np.array(log)
    for trial in range(POPULATION, trials):
        wheel = np.cumsum(1 / (1 + np.maximum(values - problem.lower_bound, 0)))
        first, second = np.searchsorted(wheel, rng.random(2) * wheel[-1])
        start, stop = sorted(rng.integers(length + 1, size=2))
        child = pool[first].copy()
        child[start:stop] = pool[second, start:stop]
        child ^= rng.random(length) < FLIP_RATE
        if distance:
            required = max(1, math.ceil(distance * (trials - trial) / trials))
            for _ in range(MAX_FLIPS):
                if (pool != child).sum(axis=1).min() >= required:
                    break
                child[rng.integers(length)] ^= True
        if crowding:
            drawn = rng.integers(POPULATION, size=(4, 3))
            candidates = drawn[range(4), values[drawn].argmax(axis=1)]
            victim = candidates[(pool[candidates] != child).sum(axis=1).argmin()]
        else:
            victim = values.argmax()
        pool[victim], values[victim] = child, evaluate(child)
        log.append(values[victim])
    return [float(np.mean(log)), float(np.minimum.accumulate(log).mean()), float(min(log))]


def table(seed: int, trials: int) -> np.ndarray:
    """Return the three global scores of each row, for one seed."""
    return np.mean([[run(f, *row, seed, trials) for f in FUNCTIONS] for row in ROWS], axis=1)
