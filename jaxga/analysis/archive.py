"""The answer of a search that illuminates a space of behaviours."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from jaxga.analysis.collection import Collection
from jaxga.analysis.history import History
from jaxga.analysis.quantiles import quantiles
from jaxga.analysis.report import Ranking, span
from jaxga.base import checks
from jaxga.operators.survival import Illuminating

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MARGIN = 0.1  # of the range of all elites, from the worst to a study's offset


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Archive(Collection):
    """The best feasible solution of each cell that holds one, in the order of the cells.

    Attributes:
        cells: The `Grid`, `Voronoi` or `Novelty`.
        indices: The cell of each solution; in a grid, counted with the last feature fastest.
        outside: How many evaluations had a feature beyond its bounds, and so went to an edge cell.
    """

    cells: Illuminating
    indices: Any
    outside: Any

    _SHARED = (*Collection._SHARED, "cells")
    _LISTED = (*Collection._LISTED, "indices")

    @property
    def coverage(self) -> Any:
        """The share of the cells that hold a solution, for each run."""
        return self._for_each(lambda run: len(run._elite_values) / self.cells.capacity)

    def qd_score(self, offset: float = 0) -> Any:
        """Return the mean, over all cells, of how much better than `offset` each is, for each run.

        An empty cell counts as 0, so `offset` should be worse than any value of interest.
        """
        offset, sign = checks.number("offset", offset), 1 if self.maximize else -1
        return self._for_each(
            lambda run: float(np.sum(sign * (run._elite_values - offset)) / self.cells.capacity)
        )

    def plot(self, names: Sequence[str] | None = None, *, ax: "Axes | None" = None) -> "Figure":
        """Draw a heat map of the values over the first two features: the best, where several meet.

        Args:
            names: A label for each feature.
            ax: Where to draw.
        """
        from jaxga.analysis.archive_plots import plot_archive

        runs = [run for run in self._each() if run.feasible]
        features = [run.features for run in runs] or [
            np.zeros((0, self.cells.expects.features or 2))
        ]
        held = [
            np.concatenate([[], *(getattr(run, n) for run in runs)]) for n in ("values", "indices")
        ]
        return plot_archive(
            self.cells,
            np.concatenate(features),
            held[0],
            held[1].astype(int),
            self.maximize,
            names,
            ax,
        )

    @classmethod
    def ranking(cls, reports: Mapping[Any, Self], reference: Any) -> Ranking:
        if reference is None:
            reference = _offset([run for report in reports.values() for run in report._each()])
        scores = {
            name: np.where(archive.feasible, archive.qd_score(reference), np.nan)
            for name, archive in reports.items()
        }
        return Ranking(f"QD score from {reference:.4g}", True, scores, reference)

    @classmethod
    def plot_all(cls, reports: Mapping[Any, Self], ranking: Ranking, **style: Any) -> "Figure":
        from jaxga.analysis.plots import plot_curves

        def from_the_offset(archive: Self) -> History:
            history, offset = archive.history, ranking.reference * (-1 if archive.maximize else 1)
            return History({**history, "qd_score": history.qd_score + offset * history.coverage})

        histories = {name: from_the_offset(archive) for name, archive in reports.items()}
        return plot_curves(histories, True, "qd_score", **style)

    @property
    def _elite_values(self) -> np.ndarray:
        return self.values[: len(self.values) * self.feasible].astype(float)

    def _summary(self) -> tuple[str, dict[str, str]]:
        each = [run._elite_values for run in self._each()]
        values, scores = np.concatenate(each), np.atleast_1d(self.qd_score())
        facts = {
            "cells": repr(self.cells),
            "elites": f"{span(list(map(len, each)))} ({np.median(self.coverage):.1%} of the cells)",
            "QD score": f"{quantiles(scores, [0.5], True)[0]:.6g}",
        }
        if len(values):
            facts["values"] = f"{values.min():.4g} to {values.max():.4g}"
        if np.any(self.outside):
            facts["outside"] = f"{np.sum(self.outside):,} evaluations were beyond the bounds"
        return f"{self._title} ({'maximum' if self.maximize else 'minimum'})", facts


def _offset(runs: list[Archive]) -> float:
    """Return 0 if all elites are better than that, and else a value a little worse than all."""
    sign = -1 if runs[0].maximize else 1
    costs = sign * np.concatenate([run._elite_values for run in runs])
    costs = costs[np.isfinite(costs)]
    if np.all(costs < 0):
        return 0.0
    return float(sign * (costs.max() + (_MARGIN * np.ptp(costs) or 1)))
