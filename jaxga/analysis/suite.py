"""The same algorithms, compared on several problems."""

from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from jaxga.analysis.quantiles import finite, quantiles
from jaxga.analysis.study import Printed, Study

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


class Friedman(NamedTuple):
    """Friedman's chi-square, and the chance of one as large if the algorithms were all alike."""

    statistic: float
    p: float


class Suite(Printed, Mapping[Any, Study]):
    """A `Study` for each problem. It prints the median scores, the ranks and `friedman()`.

    Args:
        studies: A name for each. They should hold the same algorithms.
    """

    def __init__(self, studies: Mapping[Any, Study]) -> None:
        self._studies = dict(studies)

    def __getitem__(self, problem: Any) -> Study:
        return self._studies[problem]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._studies)

    def __len__(self) -> int:
        return len(self._studies)

    def summary(self) -> "DataFrame":
        """Return `Study.summary` for each problem, with a column that names it."""
        return self._stacked([study.summary() for study in self.values()])

    def tests(self, against: Any = None) -> "DataFrame":
        """Return `Study.tests` for each problem. `p_holm` allows for all the rows.

        Args:
            against: The name of a control, with which alone every other algorithm is compared.
        """
        from jaxga.analysis.statistics import holm

        table = self._stacked([study.tests(against) for study in self.values()])
        return table.assign(p_holm=holm(table["p"].to_numpy(float)))

    def ranks(self) -> "DataFrame":
        """Return a row for each algorithm: its rank by median score on each problem, and the mean.

        1 is best, and ties share their ranks. A problem that lacks an algorithm is left out.
        """
        from jaxga.analysis import tables

        ranks = self._ranks()
        table = tables.Table(ranks.T, columns=list(map(str, self._whole())))
        table.insert(len(ranks), "mean rank", ranks.mean(axis=0), allow_duplicates=True)
        return tables.labelled(table, "algorithm", self._algorithms)

    def friedman(self) -> Friedman:
        """Test whether the ranks differ across the problems by more than chance would have them."""
        from jaxga.analysis.statistics import friedman

        return Friedman(*friedman(self._ranks()))

    def plot(
        self, column: str | None = None, *, logx: bool = False, logy: bool | None = None
    ) -> "Figure":
        """Draw a panel for each problem. The arguments are those of `Study.plot`."""
        from jaxga.analysis.plots import plot_panels

        def draw(problem: Any, ax: Any) -> None:
            self[problem].plot(column, logx=logx, logy=logy, ax=ax)

        return plot_panels(list(self), draw)

    def to_dataframe(self) -> "DataFrame":
        """Return the histories, with a row for each problem, algorithm, run and generation."""
        return self._stacked([study.to_dataframe() for study in self.values()])

    @property
    def _algorithms(self) -> list[Any]:
        return list(dict.fromkeys(name for study in self.values() for name in study))

    def _whole(self) -> dict[Any, Study]:
        return {name: study for name, study in self.items() if len(study) == len(self._algorithms)}

    def _medians(self, study: Study) -> np.ndarray:
        scores = (study.scores[name] for name in self._algorithms)
        return np.concatenate([quantiles(own, [0.5], study.maximize) for own in scores])

    def _ranks(self) -> np.ndarray:
        from scipy.stats import rankdata

        costs = [
            finite(self._medians(study), study.maximize) * (-1 if study.maximize else 1)
            for study in self._whole().values()
        ]
        return rankdata(costs, axis=1)

    def _stacked(self, frames: list[Any]) -> "DataFrame":
        from jaxga.analysis import tables

        return tables.stacked("problem", dict(zip(self, frames, strict=True)))

    def _tables(self) -> dict[str, "DataFrame"]:
        import pandas as pd

        ranks, test = self._ranks(), self.friedman()
        cells = [
            [f"{x:.4g} ({rank:g})" for x, rank in zip(self._medians(study), own, strict=True)]
            for study, own in zip(self._whole().values(), ranks, strict=True)
        ]
        table = pd.DataFrame(
            np.transpose([list(map(str, self._algorithms)), *cells, ranks.mean(axis=0).round(2)]),
            columns=["algorithm", *map(str, self._whole()), "mean rank"],
        )
        title = "Median score, with its rank (1 is best). Friedman's test of the ranks"
        return {f"{title}: chi-square {test.statistic:.3g}, p = {test.p:.2g}": table}
