"""A search whose loop is the caller's."""

from typing import Any

import jax
import numpy as np

from jaxga import objectives
from jaxga.analysis.result import Result
from jaxga.base import checks, random, rows
from jaxga.objectives import Constrained
from jaxga.presets import as_ga
from jaxga.running.driver import conclude
from jaxga.running.fingerprint import require_host
from jaxga.running.host import HostRuns, host_search, one_by_one
from jaxga.running.recorder import Recorder


class AskTell:
    """Hands out solutions and takes their values, in float64 and plain Python.

    The arguments are those of `minimize`. `constraints` are Python functions of one solution.

    >>> import jaxga
    >>> loop = AskTell({"kind": jaxga.Choice(["flat", "round"]), "size": jaxga.Integer(1, 9)})
    >>> for _ in range(5):
    ...     loop.tell([len(s["kind"]) + abs(s["size"] - 3) for s in loop.ask()])
    >>> loop.result().solution
    {'kind': 'flat', 'size': 3}
    """

    def __init__(
        self,
        algorithm: Any,
        *,
        key: Any = 0,
        runs: int | None = None,
        constraints: Any = None,
        initial: Any = None,
        maximize: bool = False,
    ) -> None:
        search = host_search(as_ga(algorithm), -1.0 if maximize else 1.0, initial)
        require_host(search, key)
        self._leading = () if runs is None else (checks.whole("runs", runs, 1),)
        self._constraints = () if constraints is None else Constrained(None, constraints).g
        self._runs = HostRuns(search, random.as_key(key), *self._leading or (1,))
        self._recorder, self._told = Recorder(), 0

    def ask(self) -> Any:
        """Return the solutions to evaluate: an array of them, or for a pytree space, a list.

        Until `tell`, asking again gives the same ones. With `runs`, there is a batch for each run.
        """
        solutions = self._runs.ask()
        if not isinstance(solutions, np.ndarray):
            solutions = self._as_lists(solutions)
        return solutions if self._leading else solutions[0]

    def tell(self, values: Any, violations: Any = None) -> None:
        """Take a value for each solution last asked for, with NaN or `None` for a failure.

        `violations` holds a number or a row for each solution, feasible where it is at most 0.
        """
        if not self._runs.waiting:
            raise ValueError("no solutions wait for values: call ask before each tell")
        full = jax.tree.leaves(self._runs.genomes)[0].shape[:2]
        shape = (*self._leading, full[1])
        values = objectives.values_for("values", values, shape, np).reshape(full)
        margins = [] if violations is None else [np.asarray(violations)]
        if self._constraints:
            margins.append(np.reshape(self._own_violations(), shape))
        excess = objectives.violation(margins, np, shape).reshape(full) if margins else None
        self._recorder.extend(np.array([self._told]), self._runs.tell(values, excess))
        self._told += 1

    def result(self) -> Result:
        """Return what has been found so far. The search can go on afterwards."""
        if not self._told:
            raise ValueError("there is no result before the first tell")
        result = conclude(self._runs.search, self._runs.finish(), self._recorder, "caller")
        return result if self._leading else result[0]

    def _own_violations(self) -> list[Any]:
        return [
            objectives.violation([g(solution) for g in self._constraints], np)
            for run in self._as_lists(self._runs.ask())
            for solution in run
        ]

    @staticmethod
    def _as_lists(solutions: Any) -> list[list[Any]]:
        return [one_by_one(rows.take(solutions, run)) for run in range(rows.count(solutions))]
