"""Every compiled objective, in the one form that the engine calls."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.tree_util import Partial

from jaxga.base import random, rows
from jaxga.base.pytree import Pytree, static
from jaxga.objectives.kinds import Constrained, External, Moving, Noisy, Objective, checked_function
from jaxga.objectives.values import one_value, violation
from jaxga.scores import Scores

_NOT_TRACEABLE = (
    jax.errors.ConcretizationTypeError,
    jax.errors.NonConcreteBooleanIndexError,
    jax.errors.TracerArrayConversionError,
    jax.errors.TracerIntegerConversionError,
)


class Task(Pytree):
    """An objective with its constraints and its direction.

    Attributes:
        function: Takes a key, an epoch and a solution.
        sign: -1 to maximise, which then needs no program of its own.
        every: The children in each epoch, or `None` if the objective does not move.
        constraints: Functions of a solution, each at most 0 where it is met.
        reevaluations: How often to evaluate each finalist again.
    """

    function: Partial
    sign: float = 1.0
    every: Any = None
    constraints: tuple[Partial, ...] = ()
    reevaluations: int = static(default=0)

    def score(self, key: Array, epoch: Array, solution: Any) -> tuple[Array, Array | None]:
        """Return one solution's signed value, and its violation if there are constraints."""
        try:
            value = self.function(key, epoch, solution)
            margins = [g(solution) for g in self.constraints]
        except _NOT_TRACEABLE as error:
            raise TypeError(
                "JAX cannot trace the objective or a constraint. Write it with jax.numpy in place "
                "of NumPy or math, and jnp.where in place of `if`; or wrap the objective in "
                "jaxga.External"
            ) from error
        except Exception as error:  # other libraries refuse a tracer in their own words
            error.add_note("JAX was tracing this call. For plain Python, use jaxga.External.")
            raise
        return self.sign * one_value(value, jnp), violation(margins, jnp) if margins else None

    def scores(self, key: Array, epoch: Array, solutions: Any) -> Scores:
        keys = random.split(key, rows.count(solutions))
        return Scores(*jax.vmap(self.score, in_axes=(0, None, 0))(keys, epoch, solutions))


def as_task(objective: Objective | Task) -> Task:
    match objective:
        case Task():
            return objective
        case Constrained():
            return as_task(objective.objective).replace(constraints=objective.g)
        case Noisy():
            return Task(Partial(_noisy, objective.fn), reevaluations=objective.reevaluations)
        case Moving():
            return Task(Partial(_moving, objective.fn), every=objective.every)
        case External():
            raise TypeError(
                "an External objective cannot run inside compiled code: pass it to minimize, "
                "maximize or compare, or use jaxga.AskTell"
            )
    return Task(Partial(_plain, checked_function("objective", objective, "one solution")))


def _plain(fn: Partial, key: Array, epoch: Array, solution: Any) -> Any:
    return fn(solution)


def _noisy(fn: Partial, key: Array, epoch: Array, solution: Any) -> Any:
    return fn(key, solution)


def _moving(fn: Partial, key: Array, epoch: Array, solution: Any) -> Any:
    return fn(epoch, solution)
