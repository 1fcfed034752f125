"""Evaluating an `External` objective: on an executor, through a cache, and past exceptions."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Future
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import jax
import numpy as np

from jaxga.base import rows
from jaxga.objectives.kinds import Constrained, External, Objective
from jaxga.objectives.values import one_value, values_for, violation
from jaxga.spaces import Space

Function = Callable[[Any], Any]


@dataclass(frozen=True)
class Trial:
    """One solution's value and violation, or what its evaluation raised."""

    value: float = np.nan
    violation: float = 0.0
    error: Exception | None = None


class Evaluator:
    """Evaluates solutions for every algorithm and run of one call, which share its cache."""

    def __init__(self, external: External, constraints: Sequence[Function]) -> None:
        self._external, self.constraints = external, len(constraints)
        self._call = partial(_call, (*constraints, external.fn))
        self._caches: dict[Space, dict[bytes, Trial]] = defaultdict(dict)

    @classmethod
    def of(cls, objective: Objective) -> Self | None:
        """Return the evaluator of an external objective, and `None` for any other."""
        match objective:
            case External():
                return cls(objective, ())
            case Constrained(objective=External() as external):
                return cls(external, [plain(g) for g in objective.g])
        return None

    def __call__(self, space: Space, solutions: Any, afresh: bool = False) -> list[list[Trial]]:
        """Return the outcomes of solutions that have axes for runs and for members."""
        known = self._caches[space] if self._external.cache and not afresh else {}
        names = self._names(solutions)
        jobs = []
        taken: set[Any] = set()
        for run, own in enumerate(names):
            new = {name: i for i, name in enumerate(own) if name not in known and name not in taken}
            taken |= new.keys()
            if new:
                jobs.append((list(new), rows.take(solutions, (run, list(new.values())))))

        evaluate = self._in_batches if self._external.batched else self._singly
        asked = [name for own, _ in jobs for name in own]
        fresh = dict(zip(asked, evaluate([batch for _, batch in jobs]), strict=True))
        # One solution that raises fails its whole batch, which says nothing of the others.
        known.update((n, o) for n, o in fresh.items() if not (o.error and self._external.batched))
        return [[fresh.get(name) or known[name] for name in own] for own in names]

    def _names(self, solutions: Any) -> list[list[Any]]:
        """Return a name for each solution; with a cache, equal solutions have equal names."""
        leaves = jax.tree.leaves(solutions)
        runs, count = leaves[0].shape[:2]
        if not self._external.cache:
            return np.arange(runs * count).reshape(runs, count).tolist()
        # An option of a Choice is always the same object.
        numeric = (np.vectorize(id)(leaf) if leaf.dtype == object else leaf for leaf in leaves)
        raw = [
            np.ascontiguousarray(leaf.reshape(runs, count, -1)).view(np.uint8) for leaf in numeric
        ]
        return [[member.tobytes() for member in run] for run in np.concatenate(raw, axis=-1)]

    def _singly(self, batches: list[Any]) -> Iterator[Trial]:
        for answer in self._map([solution for batch in batches for solution in one_by_one(batch)]):
            if isinstance(answer, Exception):
                yield Trial(error=answer)
            else:
                *margins, value = answer
                yield Trial(one_value(value, np), violation(margins, np))

    def _in_batches(self, batches: list[Any]) -> Iterator[Trial]:
        for batch, answer in zip(batches, self._map(batches), strict=True):
            count = rows.count(batch)
            if isinstance(answer, Exception):
                yield from [Trial(error=answer)] * count
                continue
            *margins, values = (np.asarray(a) if isinstance(a, list) else a for a in answer)
            values = values_for("a batched objective's values", values, (count,), np)
            excess = np.broadcast_to(violation(margins, np, (count,)), count)
            yield from map(Trial, values.tolist(), excess.tolist())

    def _map(self, arguments: list[Any]) -> list[Any]:
        """Return what the functions gave for each argument, or what they raised."""
        if self._external.executor is None:
            return [_attempt(partial(self._call, argument)) for argument in arguments]
        futures: list[Future[Any]] = []
        try:
            futures.extend(self._external.executor.submit(self._call, a) for a in arguments)
            return [_attempt(future.result) for future in futures]
        finally:
            for future in futures:  # after Ctrl-C, leave no work queued
                if not future.done():
                    future.cancel()


def one_by_one(solutions: Any) -> list[Any]:
    """Return a batch as a list of solutions, with Python values in place of NumPy scalars."""
    structure: Any
    leaves, structure = jax.tree.flatten(solutions)
    columns = [leaf.tolist() if leaf.ndim == 1 else leaf.copy() for leaf in leaves]
    return [structure.unflatten(row) for row in zip(*columns, strict=True)]


def plain(function: Any) -> Function:
    """Return a `Partial` as an ordinary partial, which a worker can take without JAX."""
    return partial(function.func, *function.args, **function.keywords)


def _call(functions: Sequence[Function], argument: Any) -> list[Any]:
    # The objective comes last, so that the constraints see the solution even if it changes it.
    return [function(argument) for function in functions]


def _attempt(call: Callable[[], Any]) -> Any:
    try:
        return call()
    except BrokenExecutor:
        raise
    except Exception as error:
        return error
