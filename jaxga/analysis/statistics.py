"""The statistics of a study, as tables."""

import itertools
from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from jaxga.analysis.quantiles import finite, quantiles, restored
from jaxga.analysis.report import Ranking, Report
from jaxga.analysis.tables import Table, labelled

_MOST_COUNTED = 300  # runs, for which every assignment of signs is counted


def summary(results: Mapping[Any, Report], ranking: Ranking) -> pd.DataFrame:
    """Return a row for each algorithm, describing its runs' scores."""
    rows = []
    for name, result in results.items():
        scores = ranking.scores[name]
        low, median, high = quantiles(scores, (0.25, 0.5, 0.75), ranking.maximize)
        ci_low, ci_high = _median_interval(finite(scores, ranking.maximize))
        rows.append(
            {
                "median": median,
                "q1": low,
                "q3": high,
                "ci_low": ci_low,
                "ci_high": ci_high,
                "evaluations": result.evaluations.max(),
                "failed_runs": np.sum(~result.feasible),
            }
        )
    return labelled(Table(rows), "algorithm", list(results))


def paired_tests(ranking: Ranking, against: Any) -> pd.DataFrame:
    """Return a row for each pair of algorithms, comparing run i of one with run i of the other."""
    names = list(ranking.scores)
    if not (against is None or against in names):
        raise ValueError(f"against must be one of {', '.join(map(repr, names))}; got {against!r}")
    others = ((name, against) for name in names if name != against)
    pairs = itertools.combinations(names, 2) if against is None else others
    costs = {
        name: finite(scores, ranking.maximize) * (-1 if ranking.maximize else 1)
        for name, scores in ranking.scores.items()
    }
    rows = [
        (first, second, *_signed_rank_test(costs[second] - costs[first])) for first, second in pairs
    ]
    table = Table(rows, columns=["first", "second", "wins", "losses", "effect", "p"])
    return table.assign(p_holm=holm(table["p"].to_numpy(float)))


def friedman(ranks: np.ndarray) -> tuple[float, float]:
    """Return Friedman's statistic for a row of ranks from each problem, and its p-value.

    That comes from shuffling each row, as the usual chi-square is far off for a few problems.
    """
    offsets = ranks - ranks.mean()
    if not offsets.any():
        return 0.0, 1.0

    def statistic(*columns: np.ndarray, axis: int = 0) -> np.ndarray:
        totals = sum(column.sum(axis=axis) ** 2 for column in columns)
        return (len(columns) - 1) * totals / np.sum(offsets**2)

    if len(ranks) == 1:
        return float(statistic(*offsets.T)), 1.0
    test = stats.permutation_test(
        offsets.T, statistic, permutation_type="samples", alternative="greater", rng=0
    )
    return float(test.statistic), float(test.pvalue)


def holm(p_values: np.ndarray) -> np.ndarray:
    """Return the p-values with Holm's step-down correction for testing them all."""
    order = np.argsort(p_values)
    stepped = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(stepped, 1)[np.argsort(order)]


def signed_rank_tails(leads: np.ndarray) -> tuple[float, float]:
    """Return the chances of leads as high as these, and as low, if their signs were random.

    That is Wilcoxon's test. It is exact even with ties, where the normal approximation is far off.
    """
    if len(leads) > _MOST_COUNTED:
        higher, lower = (stats.wilcoxon(leads, alternative=a).pvalue for a in ("greater", "less"))
        return float(higher), float(lower)
    doubled = (2 * stats.rankdata(np.abs(leads))).astype(int)  # tied ranks end in a half
    chances = np.ones(1)
    for rank in doubled:
        chances = (np.pad(chances, (0, rank)) + np.pad(chances, (rank, 0))) / 2
    total = doubled[leads > 0].sum()
    return float(chances[total:].sum()), float(chances[: total + 1].sum())


def _median_interval(values: np.ndarray) -> np.ndarray:
    """Return the pair of order statistics that has the median between them 95 times in 100."""
    return restored(np.array(stats.quantile_test(values).confidence_interval(0.95)))


def _signed_rank_test(leads: np.ndarray) -> tuple[int, int, float, float]:
    """Return wins, losses, the rank-biserial correlation and Wilcoxon's two-sided p."""
    leads = leads[leads != 0]
    if not len(leads):
        return 0, 0, 0.0, 1.0
    effect = np.average(np.sign(leads), weights=stats.rankdata(np.abs(leads)))
    p_value = min(2 * min(signed_rank_tails(leads)), 1)
    return int(np.sum(leads > 0)), int(np.sum(leads < 0)), float(effect), float(p_value)
