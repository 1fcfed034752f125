"""An answer that is many solutions: what a front and an archive have in common."""

import dataclasses
from abc import ABC
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self

import numpy as np

from jaxga.analysis.report import Report

if TYPE_CHECKING:
    from pandas import DataFrame


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Collection(Report, ABC):
    """The base of `Front` and `Archive`. With `runs=n`, these four are lists of n, as sizes differ.

    If nothing feasible was found, it holds the least violating solution, and `feasible` is false.

    Attributes:
        solutions: NumPy arrays in the structure of the space, with a row for each solution.
        values: What the objective gave for each, in the caller's sign.
        features: The `features` of their `Evaluation`s, or `None`.
        aux: The same for `aux`.
    """

    solutions: Any
    values: Any
    features: Any
    aux: Any

    _LISTED: ClassVar[tuple[str, ...]] = "solutions", "values", "features", "aux"

    def to_dataframe(self) -> "DataFrame":
        """Return a row for each solution of each run: its settings, values, features and aux."""
        from jaxga.analysis import tables

        return tables.of_solutions([(run.solutions, run._told()) for run in self._each()])

    def _told(self) -> dict[str, Any]:
        violation = np.full(len(self.values), self.violation)
        told = {"value": self.values, "violation": violation, "features": self.features}
        return told | {"aux": self.aux}

    def _each(self) -> list[Self]:
        return [self] if self.runs is None else [self[i] for i in range(self.runs)]

    def _for_each(self, measure: Callable[[Self], Any]) -> Any:
        """Return a number for a single run, or an array with one for each run."""
        return measure(self) if self.runs is None else np.array([measure(run) for run in self])

    def _require_one_run(self, action: str) -> None:
        if self.runs is not None:
            name = type(self).__name__.lower()
            raise TypeError(f"this {name} has {self.runs} runs: use {name}[i].{action}()")

    def _of_runs(self, name: str, runs: Any) -> Any:
        if name not in self._LISTED:
            return super()._of_runs(name, runs)
        listed = getattr(self, name)
        return [listed[run] for run in runs] if np.ndim(runs) else listed[runs]
