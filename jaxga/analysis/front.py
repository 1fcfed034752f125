"""The answer of a search with several objectives."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import moocore
import numpy as np

from jaxga.analysis.collection import Collection
from jaxga.analysis.report import Ranking, span
from jaxga.base import checks, rows

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

_MOST_EXACT = 7  # objectives, beyond which an exact hypervolume can take minutes
_MARGIN = 0.1  # of the joint front's extent, from its worst values to a study's reference point
_LEAST_BULGE = 0.05  # that makes a knee


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Front(Collection):
    """Feasible solutions with different values, none of which is dominated by another.

    `values` has a column for each objective, and its rows are in the order of the first, best
    first. `maximize` has a flag for each objective.
    """

    def hypervolume(self, reference: Any) -> Any:
        """Return the volume between the front and a point that is worse, for each run.

        It is in the objectives' own units, and is an estimate beyond seven objectives.

        Args:
            reference: The worst value of interest in each objective, or one number for all.
        """
        limits = self._signs * self._for_objectives("reference", reference)

        def volume(run: Self) -> float:
            costs = run._costs[np.all(run._costs < limits, axis=1)]
            if not (run.feasible and len(costs)):
                return 0.0
            if np.isinf(costs).any():
                return np.inf
            measure = moocore.hypervolume if len(limits) <= _MOST_EXACT else moocore.hv_approx
            return float(measure(costs, ref=limits))

        return self._for_each(volume)

    def pick(self, weights: Any = None) -> tuple[Any, np.ndarray]:
        """Return one solution and its values: the knee, or the best compromise for some weights.

        Args:
            weights: How much each objective matters; see `index`.
        """
        self._require_one_run("pick")
        index = self.index(weights)
        return rows.item(self.solutions, index), self.values[index]

    def index(self, weights: Any = None) -> int:
        """Return the row that `pick` takes, with each objective on a scale from its best to worst.

        The knee is where the front bulges furthest toward the best of all: any gain from there
        costs more than it brings. Where there is no bulge, the objectives get equal weights.

        Args:
            weights: With these, the row whose largest weighted shortfall is the least.
        """
        self._require_one_run("index")
        if not len(self.values):
            raise ValueError("this front is empty: every evaluation has failed")
        shortfalls = on_unit_scale(self._costs)
        sums = shortfalls.sum(axis=1)
        if weights is None:
            ends = sums[shortfalls.argmin(axis=0)].min(), 1
            if sums.min() < min(ends) - _LEAST_BULGE:
                return int(sums.argmin())
        shares = self._for_objectives("weights", 1 if weights is None else weights)
        if shares.min() < 0 or not shares.any():
            raise ValueError(f"weights must be at least 0, and not all 0; got {weights}")
        return int(np.lexsort([sums, (shares * shortfalls).max(axis=1)])[0])

    def plot(self, names: Sequence[str] | None = None, *, ax: "Axes | None" = None) -> "Figure":
        """Draw the values: as points for two or three objectives, and else on parallel axes.

        Args:
            names: A label for each objective.
            ax: Where to draw; for three objectives, one with `projection="3d"`.
        """
        from jaxga.analysis.front_plots import plot_fronts

        return plot_fronts({None: np.concatenate([run.values for run in self._each()])}, names, ax)

    @classmethod
    def ranking(cls, reports: Mapping[Any, Self], reference: Any) -> Ranking:
        if reference is None:
            reference = _beyond([run for report in reports.values() for run in report._each()])
        scores = {
            name: np.where(front.feasible, front.hypervolume(reference), np.nan)
            for name, front in reports.items()
        }
        point = ", ".join(f"{value:.4g}" for value in np.ravel(reference))
        return Ranking(f"Hypervolume from ({point})", True, scores, reference)

    @classmethod
    def plot_all(cls, reports: Mapping[Any, Self], ranking: Ranking, **style: Any) -> "Figure":
        from jaxga.analysis.front_plots import plot_fronts

        medians = {name: ranking.median_run(name) for name in reports}
        return plot_fronts(
            {name: reports[name].values[i] for name, i in medians.items()}, None, style["ax"]
        )

    @property
    def _signs(self) -> np.ndarray:
        return np.where(self.maximize, -1.0, 1.0)

    @property
    def _costs(self) -> np.ndarray:
        return self._signs * self.values

    def _for_objectives(self, name: str, given: Any) -> np.ndarray:
        numbers, count = checks.numbers(name, given), len(self.maximize)
        if numbers.shape not in ((), (count,)) or not np.isfinite(numbers).all():
            raise ValueError(
                f"{name} must be {count} finite numbers, one for each objective; got {given}"
            )
        return np.broadcast_to(numbers, count)

    def _summary(self) -> tuple[str, dict[str, str]]:
        each = [run.values for run in self._each()]
        facts, values = {"solutions": span(list(map(len, each)))}, np.concatenate(each)
        for index, column in enumerate(values.T if len(values) else ()):
            goal = "maximum" if self.maximize[index] else "minimum"
            facts[f"value[{index}]"] = f"{column.min():.4g} to {column.max():.4g} ({goal})"
        return self._title, facts


def on_unit_scale(costs: np.ndarray) -> np.ndarray:
    """Return each column from 0 at its least finite entry to 1 at its greatest."""
    finite = np.ma.masked_invalid(costs)
    low, high = finite.min(axis=0).filled(0), finite.max(axis=0).filled(0)
    return np.clip((costs - low) / np.where(high > low, high - low, 1), -1, 2)


def _beyond(runs: list[Front]) -> np.ndarray:
    """Return a point a little worse than all of the front that the runs make together."""
    signs = runs[0]._signs
    costs = np.concatenate([run._costs[: len(run.values) * run.feasible] for run in runs])
    costs = costs[np.isfinite(costs).all(axis=1)]
    if not len(costs):
        return 0 * signs
    joint = moocore.filter_dominated(costs)
    extents = [np.ptp(joint, axis=0), np.ptp(costs, axis=0), abs(joint[0])]
    return signs * (joint.max(axis=0) + _MARGIN * np.select(np.greater(extents, 0), extents, 1))
