"""The outcome of one run, or of several runs of one algorithm."""

import dataclasses
import functools
import html
import pprint
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import jax
import numpy as np

from jaxga.analysis.candidates import Candidates
from jaxga.analysis.history import History
from jaxga.analysis.quantiles import quantiles
from jaxga.base import rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas import DataFrame

_NOT_ARRAYS = ("history", "maximize", "error", "candidates", "population", "trials")


@dataclasses.dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What a search found, as NumPy arrays in the caller's sign.

    With `runs=n`, every array has a leading axis of n, and `result[i]` is one run.

    Attributes:
        solution: The best solution ever evaluated.
        value: Its value; NaN if every evaluation of the run failed.
        feasible: Whether it has a value and meets the constraints.
        violation: Its summed excess over the constraints: 0 if it meets them, or there are none.
        aux: The `aux` of its `Evaluation`, or `None`.
        evaluations: How many solutions were evaluated.
        generations: How many generations followed the first population.
        stop_reason: The name of the stop that was met; `"interrupted"` after Ctrl-C; `"failed"`
            if every evaluation failed; `"callback"`; `"running"` in a result that a callback is
            given; `"error"` in one that an exception carries; `"caller"` from `AskTell`.
        online: The mean value of all trials, failures skipped.
        offline: The mean, over the same trials, of the best value so far.
        failed: How many evaluations gave NaN or raised.
        unrepaired: How many children uniqueness could not move far enough.
        values: The values of the last `population`.
        history: The course of the run.
        maximize: Whether larger values are better.
        candidates: What `population`, `trials` and `distinct` are read from.
        error: The traceback of the first `External` evaluation that raised, or `None`.
    """

    solution: Any
    value: Any
    feasible: Any
    violation: Any
    aux: Any
    evaluations: Any
    generations: Any
    stop_reason: Any
    online: Any
    offline: Any
    failed: Any
    unrepaired: Any
    values: np.ndarray
    history: History
    maximize: bool
    candidates: Candidates
    error: str | None = None

    @property
    def runs(self) -> int | None:
        """The length of the leading axis, or `None` for a single run."""
        return len(self.value) if np.ndim(self.value) else None

    @functools.cached_property
    def population(self) -> Any:
        """The solutions of the last population. A device sends them when they are first read."""
        solutions = self.candidates.solutions(1)
        return solutions if self.runs is not None else rows.take(solutions, 0)

    @functools.cached_property
    def trials(self) -> "DataFrame | None":
        """A row for each evaluation of a Python objective; `None` for a JAX objective.

        The columns are `run`, `generation`, one for each setting, `value`, `violation`, `status`
        and `seconds`, and then any errors, features and aux.
        """
        from jaxga.analysis import tables

        tried = self.candidates.trials()
        return tried and tables.of_trials(*tried)

    @property
    def feasible_value(self) -> Any:
        """`value`, or NaN where it is not feasible: what runs are compared by."""
        return np.where(self.feasible, self.value, np.nan)[()]

    @property
    def best_run(self) -> "Result":
        """The run with the best feasible value or, if none is feasible, the least violating."""
        costs = -self.feasible_value if self.maximize else self.feasible_value
        excess = np.where(self.violation > 0, self.violation, np.nan)
        return self if self.runs is None else self[np.lexsort([excess, costs])[0]]

    def distinct(self, count: int | None = None, min_distance: float = 0) -> tuple[Any, np.ndarray]:
        """Return up to `count` feasible solutions that really differ, and their values, best first.

        Each is at least `min_distance` from all better ones, in the space's own metric, and never
        at distance 0: a tour equals its reversal. Several runs are pooled. The solutions come from
        the end of the search, so `presets.niching` gives the most varied ones.
        """
        solutions, costs = self.candidates.distinct(count, min_distance)
        return solutions, 0 - costs if self.maximize else costs

    def __getitem__(self, index: Any) -> "Result":
        runs = np.arange(len(self))[index]

        def pick(array: np.ndarray) -> Any:
            picked = array[runs, ...]
            return picked.item() if picked.ndim == 0 else picked

        arrays = {name: x for name, x in vars(self).items() if name not in _NOT_ARRAYS}
        # A run that stopped before the others repeats its last row.
        recorded = self.history.generation[runs].argmax(axis=-1).max(initial=0) + 1
        history = History({name: column[runs, :recorded] for name, column in self.history.items()})
        candidates = self.candidates.of_runs(runs)
        return dataclasses.replace(
            self, history=history, candidates=candidates, **jax.tree.map(pick, arrays)
        )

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

        return plot_curves({None: self.history}, self.maximize, column, logx, ax)

    def to_dataframe(self) -> "DataFrame":
        """Return the history with one row for each run and recorded generation."""
        import pandas as pd

        runs = np.indices(np.atleast_2d(self.history.generation).shape)[0]
        columns = {name: column.ravel() for name, column in self.history.items()}
        frame = pd.DataFrame({"run": runs.ravel(), **columns})
        return frame.drop_duplicates(["run", "generation"], ignore_index=True)

    def __repr__(self) -> str:
        title, facts = self._summary()
        indent = "\n" + " " * 15
        lines = (f"  {name:<13}{text.replace(chr(10), indent)}" for name, text in facts.items())
        return "\n".join([title, *lines])

    def _repr_html_(self) -> str:
        title, facts = self._summary()
        cells = "".join(
            f"<tr><th>{name}</th><td style='text-align:left'>{html.escape(text)}</td></tr>"
            for name, text in facts.items()
        )
        return f"<p>{title}</p><table>{cells}</table>"

    def _summary(self) -> tuple[str, dict[str, str]]:
        goal = "maximum" if self.maximize else "minimum"
        if self.runs is None:
            title, best, facts = f"Result ({goal})", self, {"value": f"{self.value:.6g}"}
        else:
            title = f"Result of {self.runs} run{'s' * (self.runs != 1)} ({goal})"
            best = self.best_run
            low, median, high = quantiles(self.feasible_value, (0.25, 0.5, 0.75), self.maximize)
            facts = {
                "value": f"median {median:.4g}, quartiles {low:.4g} to {high:.4g}",
                "best run": f"{best.value:.6g}",
            }
        with np.printoptions(precision=4, threshold=24, linewidth=72):
            plain = isinstance(best.solution, np.ndarray)
            facts["solution"] = str(best.solution) if plain else pprint.pformat(best.solution)
        facts["evaluations"] = f"{_span(self.evaluations)} in {_span(self.generations)} generations"
        facts["stopped by"] = ", ".join(np.unique(self.stop_reason))
        if not np.all(self.feasible):
            facts["infeasible"] = f"{np.sum(~np.asarray(self.feasible))} of {self.runs or 1} runs"
        if np.any(self.failed):
            facts["failed"] = f"{np.sum(self.failed):,} evaluations gave NaN or raised"
        if np.any(self.unrepaired):
            facts["unrepaired"] = f"{np.sum(self.unrepaired):,} children stayed too near another"
        return title, facts


def _span(counts: Any) -> str:
    return " to ".join(f"{count:,}" for count in sorted({np.min(counts), np.max(counts)}))
