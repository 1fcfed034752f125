"""Kinds of objective, calling them, and checking what comes back."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.tree_util import Partial

from jaxga.base import checks, random
from jaxga.base.pytree import Pytree, static
from jaxga.scores import Scores

_NOT_TRACEABLE = (
    jax.errors.ConcretizationTypeError,
    jax.errors.NonConcreteBooleanIndexError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
)


class Noisy(Pytree):
    """An objective `fn(key, solution)` that gets a fresh key for each evaluation.

    The best value seen is mostly luck. So when `minimize` ends, it evaluates a few finalists
    `reevaluations` times each, outside the budget, and reports the one with the best mean.
    """

    fn: Callable[[Array, Any], Any]
    reevaluations: int = static(default=16)

    def __post_init__(self) -> None:
        self._settle(
            fn=_function("Noisy: fn", self.fn, "a key and a solution"),
            reevaluations=checks.whole("Noisy: reevaluations", self.reevaluations, 0),
        )


class Moving(Pytree):
    """An objective `fn(epoch, solution)` whose epoch advances after `every` children.

    The population is then evaluated again, inside the budget, and the best so far starts afresh.
    """

    fn: Callable[[Array, Any], Any]
    every: Any = 50

    def __post_init__(self) -> None:
        self._settle(fn=_function("Moving: fn", self.fn, "an epoch and a solution"))
        if not checks.is_traced(self.every):
            self._settle(every=checks.whole("Moving: every", self.every, 1, high=2**30))


Objective = Callable[[Any], Any] | Noisy | Moving


class Task(Pytree):
    """Any objective, in the one form that the engine calls.

    Attributes:
        function: Takes a key, an epoch and a solution.
        sign: -1 to maximise, which then needs no program of its own.
        every: The children in each epoch, or `None` if the objective does not move.
        reevaluations: How often to evaluate each finalist again.
    """

    function: Partial
    sign: float = 1.0
    every: Any = None
    reevaluations: int = static(default=0)

    def cost(self, key: Array, epoch: Array, solution: Any) -> Array:
        """Return the signed value of one solution, as a float scalar."""
        try:
            value = self.function(key, epoch, solution)
        except _NOT_TRACEABLE as error:
            raise TypeError(
                "JAX cannot trace the objective. Write it with jax.numpy in place of NumPy or "
                "math, and jnp.where in place of `if`; or evaluate it yourself between ga.ask "
                "and ga.tell"
            ) from error
        if isinstance(value, dict | str) or len(jax.tree.leaves(value)) != 1:
            raise TypeError(f"objective must return one number; got a {type(value).__name__}")
        value = _real("objective's value", value)
        if value.size != 1:
            raise ValueError(
                f"objective must return one number for one solution; got shape {value.shape}"
            )
        return self.sign * value.reshape(())

    def costs(self, key: Array, epoch: Array, solutions: Any) -> Array:
        """Return the cost of each solution in a batch."""
        keys = random.split(key, len(jax.tree.leaves(solutions)[0]))
        return jax.vmap(self.cost, in_axes=(0, None, 0))(keys, epoch, solutions)


def as_task(objective: Objective | Task) -> Task:
    match objective:
        case Task():
            return objective
        case Noisy():
            return Task(Partial(_noisy, objective.fn), reevaluations=objective.reevaluations)
        case Moving():
            return Task(Partial(_moving, objective.fn), every=objective.every)
    return Task(Partial(_plain, _function("objective", objective, "one solution")))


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


def _plain(fn: Partial, key: Array, epoch: Array, solution: Any) -> Any:
    return fn(solution)


def _noisy(fn: Partial, key: Array, epoch: Array, solution: Any) -> Any:
    return fn(key, solution)


def _moving(fn: Partial, key: Array, epoch: Array, solution: Any) -> Any:
    return fn(epoch, solution)


def _function(name: str, fn: Any, arguments: str) -> Partial:
    if not callable(fn):
        raise TypeError(f"{name} must be a function of {arguments}; got {fn!r}")
    return fn if isinstance(fn, Partial) else Partial(fn)


def _real(name: str, values: Any) -> Array:
    if any(jnp.iscomplexobj(leaf) for leaf in jax.tree.leaves(values)):
        raise TypeError(f"{name} must be real; got complex numbers")
    return jnp.asarray(values, float)
