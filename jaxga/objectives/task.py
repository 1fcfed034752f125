"""Every compiled objective, in the one form that the engine calls."""

from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.tree_util import Partial

from jaxga.base import devices, random, rows
from jaxga.base.pytree import Pytree, static
from jaxga.members.scores import Scores
from jaxga.objectives.kinds import (
    Chunked,
    Constrained,
    External,
    Moving,
    Noisy,
    Objective,
    Sharded,
    checked_function,
)
from jaxga.objectives.values import one_value, violation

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
        chunk: How many solutions to evaluate at a time, if not all.
        sharded: Whether the devices share the evaluations.
    """

    function: Partial
    sign: float = 1.0
    every: Any = None
    constraints: tuple[Partial, ...] = ()
    reevaluations: int = static(default=0)
    chunk: int | None = static(default=None)
    sharded: bool = static(default=False)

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
        def of_one(given: Any) -> Any:
            return self.score(given[0], epoch, given[1])

        def of_all(batch: Any) -> Any:
            if self.chunk is None:
                return jax.vmap(of_one)(batch)
            return lax.map(of_one, batch, batch_size=self.chunk)

        batch = random.split(key, rows.count(solutions)), solutions
        return Scores(*(devices.share_rows(of_all, batch) if self.sharded else of_all(batch)))


def as_task(objective: Objective | Task) -> Task:
    match objective:
        case Task():
            return objective
        case Constrained():
            task = as_task(objective.objective)
            return task.replace(constraints=task.constraints + objective.g)
        case Chunked():
            return as_task(objective.objective).replace(chunk=objective.size)
        case Sharded():
            return as_task(objective.objective).replace(sharded=True)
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
