"""The wrappers that say what kind of objective a function is."""

from collections.abc import Callable
from concurrent.futures import Executor
from dataclasses import dataclass
from typing import Any

from jax import Array
from jax.tree_util import Partial

from jaxga.base import checks
from jaxga.base.functions import as_pytree
from jaxga.base.pytree import Pytree, static


class Noisy(Pytree):
    """An objective `fn(key, solution)` that gets a fresh key for each evaluation.

    The best value seen is mostly luck. So when `minimize` ends, it evaluates a few finalists
    `reevaluations` times each, outside the budget, and takes the one with the best mean. As many
    further evaluations give the value that it reports.
    """

    fn: Callable[[Array, Any], Any]
    reevaluations: int = static(default=16)

    def __post_init__(self) -> None:
        self._settle(
            fn=checked_function("Noisy: fn", self.fn, "a key and a solution"),
            reevaluations=checks.whole("Noisy: reevaluations", self.reevaluations, 0),
        )


class Moving(Pytree):
    """An objective `fn(epoch, solution)` whose epoch advances after `every` children.

    The population is then evaluated again, inside the budget, and the best so far starts afresh.
    """

    fn: Callable[[Array, Any], Any]
    every: Any = 50

    def __post_init__(self) -> None:
        self._settle(fn=checked_function("Moving: fn", self.fn, "an epoch and a solution"))
        if not checks.is_traced(self.every):
            self._settle(every=checks.whole("Moving: every", self.every, 1, high=2**30))


class Constrained(Pytree):
    """An `objective` whose solutions are feasible where `g(solution) <= 0`.

    `g` gives a number or several, or is a list of such functions. Any feasible solution beats any
    infeasible one, and those are ranked by their summed excess, so there is no penalty to tune.
    With an `External` objective, `g` is plain Python too, and where it fails the objective is not
    called.
    """

    objective: Any
    g: Any

    def __post_init__(self) -> None:
        given = self.g if isinstance(self.g, list | tuple) else [self.g]
        self._settle(g=tuple(checked_function("constraints", g, "one solution") for g in given))
        if isinstance(self.objective, Constrained):
            self._settle(objective=self.objective.objective, g=self.objective.g + self.g)


class Chunked(Pytree):
    """A JAX `objective` that is evaluated for `size` solutions at a time, to bound its memory."""

    objective: Any
    size: int = static()

    def __post_init__(self) -> None:
        self._settle(
            objective=_compiled("Chunked", self.objective),
            size=checks.whole("Chunked: size", self.size, 1),
        )


class Sharded(Pytree):
    """A JAX `objective` whose evaluations all devices share, for one large population.

    Each device holds the whole population, and evaluates a part of the children.
    """

    objective: Any

    def __post_init__(self) -> None:
        self._settle(objective=_compiled("Sharded", self.objective))


@dataclass(frozen=True)
class External:
    """An objective in any Python, called on the host with NumPy arrays and Python values.

    Attributes:
        fn: Takes one solution and returns a number or an `Evaluation`. If it raises or returns
            `None`, that evaluation has failed.
        batched: Whether `fn` takes a batch of solutions instead, and returns a number for each.
        executor: A `concurrent.futures.Executor` to make the calls on.
        cache: Whether to remember every value, so that one search evaluates no solution twice.
        timeout: The seconds after which a call counts as failed, and the search goes on without it.
        noisy: Whether one solution can give different values. The search then ends by evaluating
            its finalists again, outside the budget, and reports a mean that luck did not choose.
    """

    fn: Callable[[Any], Any]
    batched: bool = False
    executor: Executor | None = None
    cache: bool = False
    timeout: float | None = None
    noisy: bool = False

    def __post_init__(self) -> None:
        checked_function("External: fn", self.fn, "one solution")
        if self.timeout is not None:
            vars(self)["timeout"] = checks.positive("External: timeout", self.timeout)
        if self.noisy and self.cache:
            raise ValueError("External: cache would repeat one draw of a noisy objective; drop it")
        if self.executor is not None and not isinstance(self.executor, Executor):
            raise TypeError(
                "External: executor must be a concurrent.futures.Executor (from a Dask client, "
                f"client.get_executor()); got {self.executor!r}"
            )


Objective = Callable[[Any], Any] | Noisy | Moving | Constrained | Chunked | Sharded | External


def kinds_of(objective: Objective) -> list[Objective]:
    """Return the wrappers of an objective from the outside in, and last what they wrap."""
    wraps = isinstance(objective, Constrained | Chunked | Sharded)
    return [objective, *(kinds_of(objective.objective) if wraps else ())]  # type: ignore[union-attr]


def _compiled(owner: str, objective: Any) -> Any:
    if isinstance(getattr(objective, "objective", objective), External):
        raise TypeError(f"{owner} needs a JAX objective; External takes an executor instead")
    if isinstance(objective, Noisy | Moving | Constrained | Chunked | Sharded):
        return objective
    return checked_function(f"{owner}: objective", objective, "one solution")


def checked_function(name: str, fn: Any, arguments: str) -> Partial:
    if not callable(fn):
        raise TypeError(f"{name} must be a function of {arguments}; got {fn!r}")
    return as_pytree(fn)
