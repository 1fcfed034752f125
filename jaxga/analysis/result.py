"""The outcome of one run, or of several runs of one algorithm."""

import dataclasses
import html
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from jaxga.analysis.history import History
from jaxga.analysis.quantiles import quantiles

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas import DataFrame


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What a search found, as NumPy arrays in the caller's sign.

    With `runs=n`, every array has a leading axis of n, and `result[i]` is one run.

    Attributes:
        solution: The best solution ever evaluated.
        value: Its value; NaN if every evaluation of the run failed.
        feasible: Whether it has a value and meets the constraints.
        evaluations: How many solutions were evaluated.
        generations: How many generations followed the first population.
        stop_reason: `"evaluations"` or `"generations"`; `"failed"` if every evaluation failed.
        online: The mean value of all trials, failures skipped.
        offline: The mean, over the same trials, of the best value so far.
        failed: How many evaluations gave NaN.
        unrepaired: How many children uniqueness could not move far enough.
        population: The solutions of the last population.
        values: Their values.
        history: The course of the run.
        maximize: Whether larger values are better.
    """

    solution: Any
    value: Any
    feasible: Any
    evaluations: Any
    generations: Any
    stop_reason: Any
    online: Any
    offline: Any
    failed: Any
    unrepaired: Any
    population: Any
    values: np.ndarray
    history: History
    maximize: bool

    @property
    def runs(self) -> int | None:
        """The length of the leading axis, or `None` for a single run."""
        return len(self.value) if np.ndim(self.value) else None

    def __getitem__(self, index: Any) -> "Result":
        runs = np.arange(len(self))[index]

        def pick(array: np.ndarray) -> Any:
            return array[runs].item() if array[runs].ndim == 0 else array[runs]

        arrays = {name: x for name, x in vars(self).items() if name not in ("history", "maximize")}
        history = History({name: pick(column) for name, column in self.history.items()})
        return dataclasses.replace(self, history=history, **jax.tree.map(pick, arrays))

    def __iter__(self) -> Iterator["Result"]:
        return (self[run] for run in range(len(self)))

    def __len__(self) -> int:
        if self.runs is None:
            raise TypeError("this result is a single run; pass runs= to get several")
        return self.runs

    def __bool__(self) -> bool:
        return True

    def plot(
        self, column: str = "best", *, logx: bool = False, ax: "Axes | None" = None
    ) -> "Figure":
        """Draw a column of the history against evaluations: the median run and the middle half."""
        from jaxga.analysis.plots import plot_curves

        return plot_curves({None: self}, column, logx, ax)

    def to_dataframe(self) -> "DataFrame":
        """Return the history with one row for each run and recorded generation."""
        import pandas as pd

        runs = np.indices(np.atleast_2d(self.history.generation).shape)[0]
        columns = {name: column.ravel() for name, column in self.history.items()}
        return pd.DataFrame({"run": runs.ravel(), **columns})

    def __repr__(self) -> str:
        title, rows = self._summary()
        indent = "\n" + " " * 15
        lines = (f"  {name:<13}{text.replace(chr(10), indent)}" for name, text in rows.items())
        return "\n".join([title, *lines])

    def _repr_html_(self) -> str:
        title, rows = self._summary()
        cells = "".join(
            f"<tr><th>{name}</th><td style='text-align:left'>{html.escape(text)}</td></tr>"
            for name, text in rows.items()
        )
        return f"<p>{title}</p><table>{cells}</table>"

    def _summary(self) -> tuple[str, dict[str, str]]:
        goal = "maximum" if self.maximize else "minimum"
        if self.runs is None:
            title, best, rows = f"Result ({goal})", self, {"value": f"{self.value:.6g}"}
        else:
            title = f"Result of {self.runs} run{'s' * (self.runs != 1)} ({goal})"
            costs = -self.value if self.maximize else self.value
            best = self[np.argsort(costs)[0]]
            low, median, high = quantiles(self.value, (0.25, 0.5, 0.75), self.maximize)
            rows = {
                "value": f"median {median:.4g}, quartiles {low:.4g} to {high:.4g}",
                "best run": f"{best.value:.6g}",
            }
        with np.printoptions(precision=4, threshold=24, linewidth=72):
            rows["solution"] = str(best.solution)
        rows["evaluations"] = f"{best.evaluations:,} in {best.generations:,} generations"
        rows["stopped by"] = ", ".join(np.unique(self.stop_reason))
        if np.any(self.failed):
            rows["failed"] = f"{np.sum(self.failed):,} evaluations gave NaN"
        if np.any(self.unrepaired):
            rows["unrepaired"] = f"{np.sum(self.unrepaired):,} children stayed too near another"
        return title, rows
