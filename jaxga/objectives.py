"""Kinds of objective, calling them, and checking what comes back."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array
from jax.tree_util import Partial

from jaxga.base import checks, random, rows
from jaxga.base.functions import as_pytree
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


class Constrained(Pytree):
    """An objective whose solutions are feasible where `g(solution) <= 0`.

    `g` gives a number or several, or is a list of such functions. Any feasible solution beats any
    infeasible one, and those are ranked by their summed excess, so there is no penalty to tune.
    With an `External` objective, `g` is plain Python too.
    """

    objective: Any
    g: Any

    def __post_init__(self) -> None:
        given = self.g if isinstance(self.g, list | tuple) else [self.g]
        self._settle(g=tuple(_function("constraints", g, "one solution") for g in given))
        if isinstance(self.objective, Constrained):
            self._settle(objective=self.objective.objective, g=self.objective.g + self.g)


@dataclass(frozen=True)
class External:
    """An objective in any Python, called on the host with NumPy arrays and Python values.

    Attributes:
        fn: Takes one solution and returns a number. If it raises, that evaluation has failed.
        batched: Whether `fn` takes a batch of solutions instead, and returns a number for each.
        executor: A `concurrent.futures.Executor` to make the calls on.
        cache: Whether to remember every value, so that one search evaluates no solution twice.
    """

    fn: Callable[[Any], Any]
    batched: bool = False
    executor: Executor | None = None
    cache: bool = False

    def __post_init__(self) -> None:
        _function("External: fn", self.fn, "one solution")
        if self.executor is not None and not isinstance(self.executor, Executor):
            raise TypeError(
                "External: executor must be a concurrent.futures.Executor (from a Dask client, "
                f"client.get_executor()); got {self.executor!r}"
            )


Objective = Callable[[Any], Any] | Noisy | Moving | Constrained | External


class Task(Pytree):
    """Any objective, in the one form that the engine calls.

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
    return Task(Partial(_plain, _function("objective", objective, "one solution")))


def one_value(value: Any, xp: ModuleType) -> Any:
    """Return what an objective gave as a float scalar of `xp`: NumPy or `jax.numpy`."""
    if isinstance(value, dict | str) or len(jax.tree.leaves(value)) != 1:
        raise TypeError(f"objective must return one number; got a {type(value).__name__}")
    value = real("objective's value", value, xp)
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
        margin = real("a constraint's value", margin, xp)
        if margin.shape[: len(batch)] != batch:
            raise ValueError(
                f"violations must be an array with a number or a row for each of the "
                f"{_size(batch)} solutions; got shape {margin.shape}"
            )
        total += xp.maximum(margin, 0).reshape(*batch, -1).sum(axis=-1)
    return total


def values_for(name: str, values: Any, batch: tuple[int, ...], xp: ModuleType) -> Any:
    """Return one float for each solution of a batch of that shape."""
    values = real(name, values, xp)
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


def _plain(fn: Partial, key: Array, epoch: Array, solution: Any) -> Any:
    return fn(solution)


def _noisy(fn: Partial, key: Array, epoch: Array, solution: Any) -> Any:
    return fn(key, solution)


def _moving(fn: Partial, key: Array, epoch: Array, solution: Any) -> Any:
    return fn(epoch, solution)


def _function(name: str, fn: Any, arguments: str) -> Partial:
    if not callable(fn):
        raise TypeError(f"{name} must be a function of {arguments}; got {fn!r}")
    return as_pytree(fn)


def real(name: str, values: Any, xp: ModuleType) -> Any:
    if any(xp.iscomplexobj(leaf) for leaf in jax.tree.leaves(values)):
        raise TypeError(f"{name} must be real; got complex numbers")
    return xp.asarray(values, float)
