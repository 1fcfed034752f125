"""Calling the user's objective, and checking what comes back."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.tree_util import Partial

from jaxga.scores import Scores

Objective = Callable[[Any], Any]

_NOT_TRACEABLE = (
    jax.errors.ConcretizationTypeError,
    jax.errors.NonConcreteBooleanIndexError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
)


def as_pytree(objective: Objective) -> Partial:
    """Return the objective in a form that can be an argument of a compiled function."""
    if not callable(objective):
        raise TypeError(f"objective must be a function of one solution; got {objective!r}")
    return objective if isinstance(objective, Partial) else Partial(objective)


def evaluate(objective: Objective, solutions: Any) -> Array:
    """Return one float for each solution."""
    return jax.vmap(lambda solution: value_of(objective, solution))(solutions)


def value_of(objective: Objective, solution: Any) -> Array:
    """Return the objective's value for one solution, as a float scalar."""
    try:
        value = objective(solution)
    except _NOT_TRACEABLE as error:
        raise TypeError(
            "JAX cannot trace the objective. Write it with jax.numpy in place of NumPy or math, "
            "and jnp.where in place of `if`; or evaluate it yourself between ga.ask and ga.tell"
        ) from error
    if value is None or isinstance(value, dict | str) or len(jax.tree.leaves(value)) != 1:
        raise TypeError(f"objective must return one number; got a {type(value).__name__}")
    value = _real("objective's value", value)
    if value.size != 1:
        raise ValueError(
            f"objective must return one number for one solution; got shape {value.shape}"
        )
    return value.reshape(())


def as_scores(values: Any, violations: Any, count: int) -> Scores:
    """Return what a caller told about `count` solutions as `Scores`."""
    values = _real("values", values)
    if values.shape not in ((count,), (count, 1)):
        raise ValueError(
            f"values must hold one number for each of the {count} solutions asked for; "
            f"got shape {values.shape}"
        )
    if violations is not None:
        violations = _real("violations", violations)
        if violations.shape[:1] != (count,):
            raise ValueError(
                f"violations must hold a number or a row for each of the {count} solutions "
                f"asked for; got shape {violations.shape}"
            )
        violations = jnp.maximum(violations, 0).reshape(count, -1).sum(axis=1)
    return Scores(values.reshape(count), violations)


def _real(name: str, values: Any) -> Array:
    if any(jnp.iscomplexobj(leaf) for leaf in jax.tree.leaves(values)):
        raise TypeError(f"{name} must be real; got complex numbers")
    return jnp.asarray(values, float)
