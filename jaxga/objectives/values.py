"""Checking what objectives and constraints return. `xp` is NumPy or `jax.numpy`."""

from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp

from jaxga.members.scores import Scores


def one_value(value: Any, xp: ModuleType) -> Any:
    """Return what an objective gave as a float scalar."""
    if isinstance(value, dict | str) or len(jax.tree.leaves(value)) != 1:
        raise TypeError(f"objective must return one number; got a {type(value).__name__}")
    value = _real("objective's value", value, xp)
    if value.size != 1:
        raise ValueError(
            f"objective must return one number for one solution; got shape {value.shape}"
        )
    return value.reshape(())


def violation(margins: list[Any], xp: ModuleType, batch: tuple[int, ...] = ()) -> Any:
    """Return the summed excess over 0 of what the constraints gave, for one solution or a batch."""
    total = 0
    for margin in jax.tree.leaves(margins, is_leaf=lambda leaf: leaf is None):
        if margin is None or xp.asarray(margin).dtype == bool:
            raise TypeError(
                "a constraint must return numbers that are at most 0 where it is met, "
                f"such as `weight - capacity`; got {'None' if margin is None else 'booleans'}"
            )
        margin = _real("a constraint's value", margin, xp)
        if margin.shape[: len(batch)] != batch:
            raise ValueError(
                f"violations must be an array with a number or a row for each of the "
                f"{_size(batch)} solutions; got shape {margin.shape}"
            )
        total += xp.maximum(margin, 0).reshape(*batch, -1).sum(axis=-1)
    return total


def values_for(name: str, values: Any, batch: tuple[int, ...], xp: ModuleType) -> Any:
    """Return one float for each solution of a batch of that shape."""
    values = _real(name, values, xp)
    if values.shape not in (batch, (*batch, 1)):
        raise ValueError(
            f"{name} must hold one number for each of the {_size(batch)} solutions; "
            f"got shape {values.shape}"
        )
    return values.reshape(batch)


def as_scores(values: Any, violations: Any, count: int) -> Scores:
    """Return what a caller told about `count` solutions as `Scores`."""
    if violations is not None:
        violations = violation([jnp.asarray(violations)], jnp, (count,))
    return Scores(values_for("values", values, (count,), jnp), violations)


def _size(batch: tuple[int, ...]) -> str:
    return " x ".join(map(str, batch))


def _real(name: str, values: Any, xp: ModuleType) -> Any:
    if any(xp.iscomplexobj(leaf) for leaf in jax.tree.leaves(values)):
        raise TypeError(f"{name} must be real; got complex numbers")
    return xp.asarray(values, float)
