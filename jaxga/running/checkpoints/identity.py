"""Describing a search in plain values, to tell whether a checkpoint is its own."""

import dataclasses
import hashlib
import re
from collections.abc import Iterator, Mapping, Sequence, Set
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.tree_util import Partial, PyTreeDef

from jaxga.base.functions import ByIdentity
from jaxga.base.pytree import Pytree
from jaxga.engine.algorithm import Algorithm
from jaxga.operators.operator import Schedule
from jaxga.running import transfer
from jaxga.running.runs import DrivenRuns, Runs

# For each setting, its text or, if only its behaviour can be known, some numbers that it gives.
Identity = dict[str, str | list[float]]

_LONGEST_TEXT = 72
_REPEATS = 2  # that must agree with a first evaluation for an objective to count as deterministic
_SCHEDULE_PROBES = (0, *np.geomspace(10, 1e9, 17).tolist())


def identify(runs: Runs, ga: Algorithm) -> Identity:
    """Return all that shapes the course of the runs, but for the objective's own code."""
    task = runs.search.task
    settings = {
        "objective": runs.kind,
        "precision": runs.precision,
        "space": ga.space,
        "algorithm": ga,
        "key": int.from_bytes(np.asarray(jax.random.key_data(runs.key), ">u4").tobytes()),
        "runs": runs.count,
        "direction": "maximize" if task.sign < 0 else "minimize",
        "constraints": runs.constraints,
        "objective.every": task.every,
        "initial": runs.search.initial,
    }
    return {path: value for name, x in settings.items() for path, value in _described(name, x)}


def difference(stored: Mapping[str, Any], given: Identity) -> str | None:
    """Return the first setting that differs, in words."""
    for path in {**given, **stored}:
        old, new = stored.get(path, "absent"), given.get(path, "absent")
        part = re.split(r"[.\[]", path)[0]
        if isinstance(old, list) and isinstance(new, list):
            if not np.allclose(old, new, rtol=1e-4, atol=0, equal_nan=True):
                return f"is from another {part}: {path} gives other numbers"
        elif old != new:
            origin = (
                f"another {part}" if part in ("space", "algorithm", "key") else "another search"
            )
            return f"is from {origin}: {path} is {old} there and {new} here"
    return None


def recognizes(runs: DrivenRuns, genomes: Any, outcomes: np.ndarray) -> bool:
    """Whether the objective gives the stored outcomes again, or is too random to tell."""
    # Another machine may round differently, and terms may cancel near an optimum or a constraint.
    tolerance = max(1000 * np.finfo(outcomes.dtype).eps, 1e-6)
    values, violations = abs(np.nan_to_num(outcomes, posinf=0, neginf=0)).T
    slack = tolerance * np.array([np.median(values) / 100, max(violations.max(), 1)])
    first = runs.outcomes(genomes)
    if np.allclose(first, outcomes, tolerance, slack, equal_nan=True):
        return True
    repeats = (runs.outcomes(genomes) for _ in range(_REPEATS))
    return any(not np.array_equal(first, again, equal_nan=True) for again in repeats)


def as_text(value: Any) -> str:
    """Return a short text that is the same in every process."""
    text = _in_full(value)
    if len(text) <= _LONGEST_TEXT:
        return text
    return (
        f"{text[:40]}... (sha256 {hashlib.sha256(text.encode(errors='replace')).hexdigest()[:16]})"
    )


def _described(path: str, value: Any) -> Iterator[tuple[str, Any]]:
    if isinstance(value, Schedule):
        yield path, [float(jnp.asarray(value.function(jnp.float32(n)))) for n in _SCHEDULE_PROBES]
    elif isinstance(value, Pytree):
        yield path, type(value).__name__
        for name in (field.name for field in dataclasses.fields(value)):  # type: ignore[arg-type]
            if not (isinstance(value, Algorithm) and name == "space"):
                yield from _described(f"{path}.{name}", getattr(value, name))
    elif hasattr(value, "init") and hasattr(value, "update"):
        yield path, _steps_of(value)
    elif isinstance(value, tuple) and any(isinstance(part, Pytree) for part in value):
        for index, part in enumerate(value):
            yield from _described(f"{path}[{index}]", part)
    else:
        yield path, as_text(value)


def _steps_of(optimizer: Any) -> list[float]:
    """Return where an optax optimiser goes in three steps on a bowl."""
    import optax

    optimizer, point = optax.with_extra_args_support(optimizer), jnp.array([1.0, -2.0])
    state, path = optimizer.init(point), list[float]()
    for _ in range(3):
        slope = point * jnp.array([1.0, 0.1])
        step, state = optimizer.update(slope, state, point, value=slope @ point / 2, grad=slope)
        point, path = point + step, [*path, *step.tolist()]
    return path


def _in_full(value: Any) -> str:
    match value:
        case str() | bytes():
            return repr(value)
        case np.ndarray() | np.generic() | jax.Array():
            (array,) = jax.tree.leaves(transfer.fetch(transfer.without_keys(value)))
            if array.size <= _LONGEST_TEXT or array.dtype == object:
                return _in_full(array.tolist())
            return f"{array.shape} {hashlib.sha256(array.astype('<f8').tobytes()).hexdigest()}"
        case PyTreeDef():
            leaves = jax.tree.leaves_with_path(value.unflatten(range(value.num_leaves)))
            return _in_full([_dotted(path) for path, _ in leaves])
        case Partial():
            bound = _in_full(jax.tree.leaves(value)) if value.args or value.keywords else ""
            return _in_full(value.func) + bound
        case ByIdentity():
            return _in_full(value.function)
        case Set():
            return f"{{{', '.join(sorted(map(_in_full, value)))}}}"
        case Sequence():
            return f"[{', '.join(map(_in_full, value))}]"
    return re.sub(r" at 0x[0-9a-fA-F]+", "", getattr(value, "__name__", None) or repr(value))


def _dotted(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")
