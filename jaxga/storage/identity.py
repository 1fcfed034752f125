"""Telling whether a checkpoint's objective and own operators are those of a call.

Traced, they are known exactly. But another JAX or jaxga may trace one function to other code, and
a Python objective has no trace. Then the objective is known by what it gives for a few solutions.
"""

import functools
import hashlib
from collections.abc import Callable
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxga.base import devices, tracing
from jaxga.base.functions import Reading, Traced
from jaxga.spaces import Genomes
from jaxga.storage.archive import Entry

Outcomes = Callable[[Genomes], np.ndarray]

_REPEATS = 2  # that must agree with a first evaluation for an objective to count as deterministic
_MOST_BESTS = 64  # runs whose best solutions are evaluated again
_CAUSES = {
    "objective": "is from another objective: its code, its data or its constraints have changed",
    "operators": "is from another algorithm: an operator's or a schedule's code or data differs",
}


def digests(reading: Reading) -> dict[str, str | None]:
    """Return text for the software and for each kind of function; `None` where there is none."""
    (search,) = reading.arguments
    operators = Reading.of(search.ga, stamp=reading.stamp)
    software = f"{_own_source()} {jax.__version__} {np.__version__} {devices.local().device_kind}"
    return {
        "software": software,
        "objective": _digest(Reading.of(search.task))
        if isinstance(search.task.function, Traced)
        else None,
        "operators": _digest(operators),
    }


def difference(entry: Entry, reading: Reading, outcomes: Outcomes) -> str | None:
    """Return in words how the functions differ from those that made an entry, if they do."""
    stored, given = entry.digests, digests(reading)
    known = [
        n for n in _CAUSES if stored.get("software") == given["software"] and stored[n] and given[n]
    ]
    for name in known:
        if stored[name] != given[name]:
            return _CAUSES[name]
    if "objective" in known or not entry.arrays.get("probes"):
        return None
    probes, task = entry.arrays["probes"], reading.arguments[0].task
    genomes, expected = probes["genomes"], probes["outcomes"]
    slack = _slack(expected)
    if given["objective"] and task.every is None and task.reevaluations is None:
        bests, costs = _bests(entry.arrays["state"])
        genomes, expected = jax.tree.map(
            lambda *a: np.concatenate(a), (genomes, expected), (bests, costs)
        )
    first = outcomes(genomes)
    if np.allclose(first, expected, _tolerance(expected), slack, equal_nan=True):
        return None
    if any(not np.array_equal(first, outcomes(genomes), equal_nan=True) for _ in range(_REPEATS)):
        return None  # too random to tell
    return "is from another objective: its solutions have other values or violations"


def _bests(state: Any) -> tuple[Genomes, np.ndarray]:
    best = getattr(state, "islands", state).record.best
    axes = best.values.ndim
    best = jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[axes:])[:_MOST_BESTS], best)
    violations = best.scores.violations
    table = [best.values, np.zeros_like(best.values) if violations is None else violations]
    return best.genomes, np.stack(table, axis=1)


def _tolerance(outcomes: np.ndarray) -> float:
    return max(1000 * float(np.finfo(outcomes.dtype).eps), 1e-6)


def _slack(outcomes: np.ndarray) -> np.ndarray:
    """Another machine may round differently, and terms cancel near an optimum or a constraint."""
    values, violations = abs(np.nan_to_num(outcomes, posinf=0, neginf=0)).T
    return _tolerance(outcomes) * np.array([np.median(values) / 100, max(violations.max(), 1)])


def _digest(reading: Reading) -> str | None:
    if not reading.comparable:
        return None
    codes = [code.digest for function in reading.functions for code in function.codes]
    text = repr((codes, reading.stamp, tracing.digest_of(reading.functions)))
    return hashlib.sha256(text.encode()).hexdigest()


@functools.cache
def _own_source() -> str:
    files = sorted(Path(__file__).parents[1].rglob("*.py"))
    return hashlib.sha256(b"".join(file.read_bytes() for file in files)).hexdigest()[:16]
