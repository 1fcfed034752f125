"""A search whose loop is the caller's."""

import errno
import math
import os
from typing import Any, Self

import jax
import numpy as np

from jaxga import objectives
from jaxga.analysis.result import Result
from jaxga.base import checks, devices, functions, random, rows
from jaxga.objectives import Constrained
from jaxga.objectives.evaluator import one_by_one
from jaxga.presets import as_ga
from jaxga.running.checkpoint import Checkpoint
from jaxga.running.loop import Progress
from jaxga.running.python import PythonRuns
from jaxga.running.recorder import Recorder
from jaxga.storage.archive import CheckpointError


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
        self._preset = as_ga(algorithm)  # which a loaded loop may have another version of
        checks.require_host(self._preset, key, initial)
        functions.forget()
        self._leading = () if runs is None else (checks.whole("runs", runs, 1),)
        self._constraints = () if constraints is None else Constrained(None, constraints).g
        given = random.as_key(key), math.prod(self._leading), -1.0 if maximize else 1.0, initial
        self._runs = PythonRuns(self._preset, *given, len(self._constraints))
        self._progress = Progress(None, Recorder())
        self._asked: Any = None

    def ask(self) -> Any:
        """Return the solutions to evaluate: an array of them, or for a pytree space, a list.

        Until `tell`, asking again gives the same ones. With `runs`, there is a batch for each run.
        """
        solutions, _ = self._asked = self._asked or self._runs.ask(self._progress.states)
        own = solutions.copy() if isinstance(solutions, np.ndarray) else self._as_lists(solutions)
        return own if self._leading else own[0]

    def tell(self, values: Any, violations: Any = None) -> None:
        """Take a value for each solution last asked for, with NaN or `None` for a failure.

        `violations` holds a number or a row for each solution, feasible where it is at most 0.
        """
        if self._asked is None:
            raise ValueError("no solutions wait for values: call ask before each tell")
        solutions, asked = self._asked
        full = jax.tree.leaves(solutions)[0].shape[:2]
        shape = (*self._leading, full[1])
        values = objectives.values_for("values", values, shape, np).reshape(full)
        margins = [] if violations is None else [np.asarray(violations)]
        if self._constraints:
            margins.append(np.reshape(self._own_violations(solutions), shape))
        excess = objectives.violation(margins, np, shape).reshape(full) if margins else None
        told, recorder = self._runs.tell(None, asked, values, excess), self._progress.recorder
        recorder = recorder.extended(np.array([recorder.last + 1]), told.row)
        self._progress, self._asked = Progress(told, recorder), None

    def result(self) -> Result:
        """Return what has been found so far. The search can go on afterwards."""
        if self._progress.states is None:
            raise ValueError("there is no result before the first tell")
        result = self._progress.result(self._runs, "caller")
        return result if self._leading else result[0]

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the search to a file, even between `ask` and `tell`.

        It replaces only an earlier save of the same search.
        """
        with jax.default_device(devices.local()):  # a loop is one process's own
            file = Checkpoint(path, {"": self._preset})
            file.algorithms[""] = self._runs.search.ga
            file.attach("", self._runs)
            self._require_earlier(file)
            file.require_writable()
            file.hold("", self._progress, waiting=self._asked is not None)
            file.write()

    @classmethod
    def load(cls, path: str | os.PathLike[str], algorithm: Any, **options: Any) -> Self:
        """Return the search that `save` wrote. The other arguments are those that it began with."""
        with jax.default_device(devices.local()):
            file = Checkpoint(path, {"": (asked := as_ga(algorithm))})
            if (entry := file.entry("")) is None:
                raise FileNotFoundError(errno.ENOENT, os.strerror(errno.ENOENT), str(path))
            loop = cls(file.algorithms[""], **options)
            file.attach("", loop._runs)
            loop._preset, loop._progress = asked, file.resume("") or loop._progress
        if entry.waiting:
            loop.ask()
        return loop

    def _require_earlier(self, file: Checkpoint) -> None:
        """Refuse a file that holds anything but an earlier state of this loop."""
        entry, recorder = file.entry(""), self._progress.recorder
        if entry is None or entry.generation < 0:
            return
        if entry.generation > recorder.last:
            cause = f"has {entry.generation + 1:,} tells, more than this loop: load it instead"
            raise CheckpointError(file.path, cause)
        recorded = Recorder().due(entry.generation), recorder.generations
        _, there, here = np.intersect1d(*recorded, return_indices=True)
        for name, held in entry.arrays["history"].items():
            if not np.array_equal(held[:, there], recorder.columns[name][:, here], equal_nan=True):
                raise CheckpointError(file.path, "is from a loop that was told other values")

    def _own_violations(self, solutions: Any) -> list[Any]:
        return [
            objectives.violation([g(solution) for g in self._constraints], np)
            for run in self._as_lists(solutions)
            for solution in run
        ]

    @staticmethod
    def _as_lists(solutions: Any) -> list[list[Any]]:
        return [one_by_one(rows.take(solutions, run)) for run in range(rows.count(solutions))]
