"""Several algorithms, compared over the same seeds."""

import functools
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from jaxga.analysis.report import Ranking

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from pandas import DataFrame


class Printed(ABC):
    """Shows itself as some tables: in text, or in a notebook as HTML."""

    @abstractmethod
    def _tables(self) -> dict[str, "DataFrame"]:
        """Return a title for each."""

    def __repr__(self) -> str:
        return "\n\n".join(
            f"{title}\n{table.to_string(index=False)}" for title, table in self._tables().items()
        )

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{title}</p>{table.to_html(index=False)}" for title, table in self._tables().items()
        )


class Study(Printed, Mapping[Any, Any]):
    """A `Result`, `Front` or `Archive` for each algorithm. It prints `summary()` and `tests()`.

    Runs are scored by their best value, their hypervolume or their QD score.

    Args:
        results: A name for each.
        reference: The point from which hypervolumes are measured, or the offset of QD scores.
    """

    def __init__(self, results: Mapping[Any, Any], reference: Any = None) -> None:
        self._results, self._reference = dict(results), reference

    @property
    def reference(self) -> Any:
        """What all scores are measured from: unless given, just beyond the worst of interest."""
        return self._ranking.reference

    @property
    def scores(self) -> dict[Any, np.ndarray]:
        """For each algorithm, the score of each run, or NaN if it found nothing feasible."""
        return self._ranking.scores

    @property
    def maximize(self) -> bool:
        """Whether a higher score is better."""
        return self._ranking.maximize

    @functools.cached_property
    def _ranking(self) -> Ranking:
        return next(iter(self.values())).ranking(self, self._reference)

    def __getitem__(self, name: Any) -> Any:
        return self._results[name]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._results)

    def __len__(self) -> int:
        return len(self._results)

    def summary(self) -> "DataFrame":
        """Return each algorithm's median score, quartiles, and an interval for the median.

        The interval covers it at least 95 times in 100, so there is none for fewer than six runs.
        A run that found nothing feasible counts as the worst, and among `failed_runs`.
        """
        from jaxga.analysis import statistics

        return statistics.summary(self, self._ranking)

    def tests(self, against: Any = None) -> "DataFrame":
        """Return a paired Wilcoxon test of the scores for each pair of algorithms.

        `wins` and `losses` count the runs in which `first` did better and worse. `effect` is the
        rank-biserial correlation, 1 if it always did better. `p_holm` allows for all the pairs.

        Args:
            against: The name of a control. Every other algorithm is then tested against it alone.
        """
        from jaxga.analysis import statistics

        return statistics.paired_tests(self._ranking, against)

    def plot(
        self,
        column: str | None = None,
        *,
        logx: bool = False,
        logy: bool | None = None,
        ax: "Axes | None" = None,
    ) -> "Figure":
        """Draw a column of the history against evaluations: the median run and the middle half.

        Args:
            column: By default `best`. Of fronts, the default is the front of each algorithm's
                median run, and of archives the QD score from the study's `reference`.
            logx: Whether the axis of evaluations is logarithmic.
            logy: Whether the other is; by default, if values span decades and none is negative.
                If they reach 0, it is linear just there.
            ax: Matplotlib axes to draw on, in place of a new figure.
        """
        from jaxga.analysis.plots import plot_curves

        style = {"logx": logx, "logy": logy, "ax": ax}
        if column is None:
            return next(iter(self.values())).plot_all(self, self._ranking, **style)
        histories = {name: result.history for name, result in self.items()}
        return plot_curves(histories, self.maximize, column, logx=logx, logy=logy, ax=ax)

    def to_dataframe(self) -> "DataFrame":
        """Return the histories with one row for each algorithm, run and recorded generation."""
        return self._stacked([result.history.to_dataframe() for result in self.values()])

    @property
    def trials(self) -> "DataFrame | None":
        """The `trials` of all the results, with a column for the algorithm."""
        frames = [result.trials for result in self.values()]
        return None if all(frame is None for frame in frames) else self._stacked(frames)

    def _stacked(self, frames: list[Any]) -> "DataFrame":
        from jaxga.analysis import tables

        return tables.stacked("algorithm", dict(zip(self, frames, strict=True)))

    def _tables(self) -> dict[str, "DataFrame"]:
        import pandas as pd

        summary, tests = self.summary(), self.tests()

        def span(low: str, high: str) -> list[str]:
            ends = zip(summary[low], summary[high], strict=True)
            return ["-" if pd.isna(a) else f"{a:.4g} to {b:.4g}" for a, b in ends]

        values = pd.DataFrame(
            {
                "algorithm": list(map(str, self)),
                "median": summary["median"].map("{:.4g}".format),
                "quartiles": span("q1", "q3"),
                "95% interval": span("ci_low", "ci_high"),
                "evaluations": summary["evaluations"].map("{:,}".format),
            }
        )
        if summary["failed_runs"].any():
            values["failed runs"] = summary["failed_runs"]
        reasons = [", ".join(np.unique(result.stop_reason)) for result in self.values()]
        if set(reasons) - {"evaluations", "generations"}:
            values["stopped by"] = reasons
        runs, ranking = len(next(iter(self.values()))), self._ranking
        better = "higher" if ranking.maximize else "lower"
        tables = {f"{ranking.title} of {runs} runs each ({better} is better)": values}
        if len(tests):
            title = "Paired Wilcoxon tests (effect: rank-biserial, +1 if the first always wins)"
            tables[title] = tests[["first", "second", "wins", "losses"]].assign(
                effect=tests["effect"].map("{:+.2f}".format),
                **{"p (Holm)": tests["p_holm"].map("{:.2g}".format)},
            )
        return tables
