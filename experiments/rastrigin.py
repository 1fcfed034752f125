"""Mc Ginley's adaptive GA against a traditional GA and a well-tuned one, on Rastrigin's function.

Prints the comparison and a verdict on each of the paper's claims, and writes two figures and a CSV.
"""

import argparse
import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from jax import Array
from jax.tree_util import Partial
from matplotlib.figure import Figure
from scipy import stats

import jaxga
from jaxga import presets

BOUND = 5.12
EARLY_GENERATIONS = 10
SIGNIFICANCE = 0.05


def shifted_rastrigin(optimum: float, x: Array) -> Array:
    return jaxga.problems.rastrigin(x - optimum)


def algorithms(dimensions: int, population: int, diversity: str) -> dict[str, jaxga.GA]:
    space = jaxga.Real(-BOUND, BOUND, shape=dimensions)
    return {
        "adaptive": presets.adaptive(space, population_size=population, diversity=diversity),
        "traditional": presets.traditional(space, population_size=population),
        # The adaptive GA's largest tournament, and one mutation in each child.
        "tuned fixed": presets.traditional(
            space,
            population_size=population,
            tournament_size=max(2, math.ceil(population / 6)),
            mutation_rate=1 / dimensions,
        ),
    }


def verdict(expected_lower: np.ndarray, expected_higher: np.ndarray) -> str:
    """Judge a claim that one of two paired samples is the lower, by one-sided Wilcoxon tests."""
    leads = (expected_higher - expected_lower)[expected_higher != expected_lower]
    if not len(leads):
        return "not shown (no run differs)"
    supported, opposed = (stats.wilcoxon(leads, alternative=a).pvalue for a in ("greater", "less"))
    if supported < SIGNIFICANCE:
        return f"holds (p = {supported:.2g})"
    if opposed < SIGNIFICANCE:
        return f"fails (the reverse has p = {opposed:.2g})"
    return f"not shown (p = {supported:.2g})"


def claims(study: jaxga.Study) -> str:
    adaptive, traditional = study["adaptive"].history, study["traditional"].history
    generations = adaptive.generation[0]
    last_early = min(int(np.searchsorted(generations, EARLY_GENERATIONS)), len(generations) - 1)
    early = [h.best[:, 1 : last_early + 1].mean(axis=1) for h in (adaptive, traditional)]
    final = [h.best[:, -1] for h in (adaptive, traditional)]
    diversity = [h.diversity[:, -1] for h in (adaptive, traditional)]

    def medians(measure: str, pair: Sequence[np.ndarray]) -> str:
        first, second = np.median(pair, axis=1)
        return f"     {measure}: adaptive {first:.4g}, traditional {second:.4g}"

    return "\n".join(
        [
            "The paper's claims (medians over runs; one-sided paired Wilcoxon tests)",
            f"  1. The adaptive GA is better early: {verdict(*early)}",
            medians(f"best value, averaged over generations 1 to {generations[last_early]}", early),
            f"  2. The traditional GA climbs better late: {verdict(*reversed(final))}",
            medians(f"best value at generation {generations[-1]}", final),
            f"  3. The adaptive GA keeps more diversity: {verdict(*reversed(diversity))}",
            medians(f"spread (%) at generation {generations[-1]}", diversity),
        ]
    )


def fitness_figure(study: jaxga.Study) -> Figure:
    """The paper's Figure 1, with the first generations enlarged."""
    figure, (early, best, mean) = plt.subplots(1, 3, figsize=(11, 3.8), layout="constrained")
    evaluations = study["adaptive"].history.evaluations[0]
    rows = min(2 * EARLY_GENERATIONS + 1, len(evaluations))
    shown = np.concatenate([result.history.best[:, :rows] for result in study.values()])
    study.plot("best", ax=early)
    early.set(xlim=evaluations[[0, rows - 1]], yscale="linear", ylim=(0, shown.max()))
    study.plot("best", logx=True, ax=best)
    study.plot("mean", logx=True, ax=mean)
    return captioned(figure, ["Best, first generations", "Best, whole run", "Average"])


def adaptation_figure(study: jaxga.Study) -> Figure:
    """Diversity, and the rates that it sets."""
    measures = ["diversity"] * 3 + ["wpd"] * 3
    rates = ["crossover_rate"] * 2 + ["mutation_rate"] * 2 + ["tournament_size"] * 2
    mosaic: Any = [measures, rates]
    figure, axes = plt.subplot_mosaic(mosaic, figsize=(10, 6.6), layout="constrained")
    for column, ax in axes.items():
        study.plot(column, logx=True, ax=ax)
        ax.set_ylim(bottom=0)
    captions = ["Population diversity", "Weighted diversity", "$P_c$", "$P_m$", "$T$"]
    return captioned(figure, captions)


def captioned(figure: Figure, captions: Sequence[str]) -> Figure:
    """Letter the panels, and keep only the first one's legend."""
    for letter, caption, ax in zip("abcde", captions, figure.axes, strict=False):
        ax.set_title(f"({letter}) {caption}", loc="left", fontsize="medium")
    for ax in figure.axes[1:]:
        ax.legend([], []).remove()
    return figure


def parser() -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(
        prog="python -m experiments.rastrigin",
        description=__doc__,
        formatter_class=argparse.ArgumentDefaultsHelpFormatter,
    )
    add = flags.add_argument
    add("--runs", type=int, default=15, help="runs of each algorithm")
    add("--dimensions", type=int, default=20, help="number of variables")
    add("--population", type=int, default=32, help="population size")
    add("--generations", type=int, default=1000, help="generations after the first population")
    add("--seed", type=int, default=0, help="seed of all the runs")
    add("--diversity", choices=("spread", "coefficient"), default="spread", help="form of PD, WPD")
    add("--optimum", type=float, default=0.0, help="where each variable's optimum lies")
    add("--out", type=Path, default=Path("results"), help="folder for the figures and the CSV")
    return flags


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    command = parser()
    flags = command.parse_args(arguments)
    least = {"runs": 1, "dimensions": 1, "population": 2, "generations": 1, "seed": 0}
    for name, low in least.items():
        if getattr(flags, name) < low:
            command.error(f"--{name} must be at least {low}; got {getattr(flags, name)}")
    if not abs(flags.optimum) <= BOUND:
        command.error(f"--optimum must be from {-BOUND} to {BOUND}; got {flags.optimum}")
    try:
        flags.out.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        command.error(f"--out must be a folder: {error}")
    return flags


def main(arguments: Sequence[str] | None = None) -> None:
    flags = parse(arguments)
    setting = f"Rastrigin, {flags.dimensions} dimensions, population {flags.population}"
    print(f"{setting}, {flags.generations:,} generations\n", flush=True)
    study = jaxga.compare(
        Partial(shifted_rastrigin, flags.optimum),
        algorithms(flags.dimensions, flags.population, flags.diversity),
        key=flags.seed,
        runs=flags.runs,
        generations=flags.generations,
    )
    print(study, claims(study), sep="\n\n", end="\n\n", flush=True)

    table = flags.out / "rastrigin.csv"
    study.to_dataframe().to_csv(table, index=False)
    print(f"Wrote {table}")
    for name, draw in {"fitness": fitness_figure, "adaptation": adaptation_figure}.items():
        figure, path = draw(study), flags.out / f"rastrigin_{name}.png"
        figure.suptitle(f"{setting}: median and middle half of {flags.runs} runs", size="medium")
        figure.savefig(path, dpi=200)
        figure.savefig(path.with_suffix(".pdf"))
        plt.close(figure)
        print(f"Wrote {path} and .pdf")


if __name__ == "__main__":
    main()
