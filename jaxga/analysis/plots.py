"""Curves of a history against evaluations."""

import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from jaxga.analysis.history import History
from jaxga.analysis.quantiles import quantiles

# Okabe and Ito's colours, which colour-blind readers can tell apart; the dashes survive grey print.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#000000")
_DASHES = ("-", "--", "-.", ":")

_LABELS = {
    "best": "Best value so far",
    "mean": "Population mean",
    "diversity": "Diversity (%)",
    "pd": "PD (%)",
    "wpd": "WPD (%)",
    "crossover_rate": "Crossover rate",
    "mutation_rate": "Mean mutation rate",
    "tournament_size": "Tournament size",
    "scale": "Mean scale of a step",
    "rotated": "Share of steps along principal axes",
    "restarts": "Restarts",
    "front_size": "Members in the first front",
    "coverage": "Share of the cells filled",
    "qd_score": "QD score",
    "niches": "Niches settled",
}
_LOG_SCALE_RATIO = 30
_POINTS_ON_LOG_AXIS = 50


def plot_curves(
    histories: Mapping[Any, History], maximize: bool, column: str, logx: bool, ax: Axes | None
) -> Figure:
    """Draw the median and quartiles of `column` for each history that has it; `None` is no name."""
    known = dict.fromkeys(name for history in histories.values() for name in history)
    if column not in known:
        raise ValueError(f"column must be one of {', '.join(known)}; got {column!r}")
    ax = ax or new_axes()

    lines, bands = {}, []
    styles = zip(itertools.cycle(COLOURS), itertools.cycle(_DASHES))
    for (name, history), (colour, dashes) in zip(histories.items(), styles, strict=False):
        if column not in history:
            continue
        evaluations = np.atleast_2d(history.evaluations).max(axis=0)
        shown = _evenly_in_log(evaluations) if logx else slice(None)
        evaluations, runs = evaluations[shown], np.atleast_2d(history[column])[:, shown]
        low, median, high = band = quantiles(runs, (0.25, 0.5, 0.75), maximize)
        marker = "o" if len(evaluations) == 1 else None
        (lines[name],) = ax.plot(evaluations, median, color=colour, linestyle=dashes, marker=marker)
        ax.fill_between(evaluations, low, high, color=colour, alpha=0.18, linewidth=0)
        bands.append(band[np.isfinite(band)])

    if column in ("best", "mean") and _spans_decades(np.concatenate(bands)):
        ax.set_yscale("log")
    ax.set_xlabel("Evaluations")
    ax.set_ylabel(_LABELS.get(column, column), parse_math=False)
    ax.set_xscale("log" if logx else "linear")
    ax.xaxis.set_major_formatter(EngFormatter(sep=""))
    ax.margins(x=0.01)
    ax.grid(alpha=0.25)
    ax.spines[["top", "right"]].set_visible(False)
    if list(lines) != [None]:
        add_legend(ax, lines)
    return figure_of(ax)


def new_axes(projection: str | None = None) -> Axes:
    return plt.figure(figsize=(6.4, 4), layout="constrained").add_subplot(projection=projection)


def labels_for(kind: str, count: int, names: Sequence[str] | None) -> list[str]:
    labels = [f"{kind}[{index}]" for index in range(count)] if names is None else list(names)
    if len(labels) != count or isinstance(names, str):
        raise ValueError(f"names must be a list of {count} labels; got {names!r}")
    return labels


def figure_of(ax: Axes) -> Figure:
    figure = ax.get_figure(root=True)
    assert figure is not None
    return figure


def _evenly_in_log(evaluations: np.ndarray) -> np.ndarray:
    """Return the rows to draw; all of them would crowd the right of a log axis into a blot."""
    marks = np.geomspace(evaluations[0], evaluations[-1], _POINTS_ON_LOG_AXIS)
    return np.unique(np.searchsorted(evaluations, marks.round()))


def _spans_decades(values: np.ndarray) -> bool:
    return len(values) > 0 and 0 < values.min() < values.max() / _LOG_SCALE_RATIO


def add_legend(ax: Axes, lines: Mapping[Any, Any]) -> None:
    legend = ax.legend(list(lines.values()), list(map(str, lines)), frameon=False)
    for text in legend.get_texts():
        text.set_parse_math(False)  # a name with dollar signs is not a formula
