"""Mc Ginley's adaptive GA against a traditional GA and a well-tuned one, on Rastrigin's function.

Prints the comparison and a verdict on each of the paper's claims, and writes two figures and a CSV.
"""

import argparse
import math
from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from jax import Array
from jax.tree_util import Partial
from matplotlib.figure import Figure

import jaxga
from experiments import jaxga_support as support
from experiments.jaxga_support import at_least, verdict
from jaxga import presets
from jaxga.analysis.plots import share_legend

BOUND = 5.12
EARLY_GENERATIONS = 10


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


def claims(study: jaxga.Study) -> str:
    histories = [study[name].history for name in ("adaptive", "traditional", "tuned fixed")]
    generations = histories[0].generation[0]
    last_early = min(int(np.searchsorted(generations, EARLY_GENERATIONS)), len(generations) - 1)
    *early, tuned_early = (h.best[:, 1 : last_early + 1].mean(axis=1) for h in histories)
    final = [h.best[:, -1] for h in histories[:2]]
    *diversity, tuned_diversity = (h.diversity[:, -1] for h in histories)

    def medians(measure: str, pair: Sequence[np.ndarray]) -> str:
        first, second = np.median(pair, axis=1)
        return f"     {measure}: adaptive {first:.4g}, traditional {second:.4g}"

    return "\n".join(
        [
            "The paper's claims (medians over runs; one-sided paired Wilcoxon tests)",
            f"  1. The adaptive GA is better early: {verdict(*early)}",
            medians(f"best value, averaged over generations 1 to {generations[last_early]}", early),
            f"     against the tuned fixed GA: {verdict(early[0], tuned_early)}",
            f"  2. The traditional GA climbs better late: {verdict(*reversed(final))}",
            medians(f"best value at generation {generations[-1]}", final),
            "     it fails in a larger population, as with --population 100 --runs 100",
            f"  3. The adaptive GA keeps more diversity: {verdict(*reversed(diversity))}",
            medians(f"spread (%) at generation {generations[-1]}", diversity),
            f"     against the tuned fixed GA: {verdict(tuned_diversity, diversity[0])}",
        ]
    )


def fitness_figure(study: jaxga.Study) -> Figure:
    """The paper's Figure 1, with the first generations enlarged."""
    figure, (early, best, mean) = plt.subplots(1, 3, figsize=(11, 4.1), layout="constrained")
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
    """Letter the panels, and give them one legend."""
    for letter, caption, ax in zip("abcde", captions, figure.axes, strict=False):
        ax.set_title(f"({letter}) {caption}", loc="left", fontsize="medium")
    share_legend(figure)
    return figure


def coordinate(text: str) -> float:
    if not abs(float(text)) <= BOUND:
        raise argparse.ArgumentTypeError(f"must be from {-BOUND} to {BOUND}; got {text}")
    return float(text)


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = support.command("rastrigin", __doc__, runs=15)
    add = parser.add_argument
    add("--dimensions", type=at_least(1), default=20, help="number of variables")
    add("--population", type=at_least(2), default=32, help="population size")
    add("--generations", type=at_least(1), default=1000, help="generations after the first")
    add("--diversity", choices=("spread", "coefficient"), default="spread", help="form of PD, WPD")
    add("--optimum", type=coordinate, default=0.0, help="where each variable's optimum lies")
    return parser.parse_args(arguments)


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

    support.save_table(study.to_dataframe(), flags.out / "rastrigin.csv")
    for name, draw in {"fitness": fitness_figure, "adaptation": adaptation_figure}.items():
        figure = draw(study)
        figure.suptitle(f"{setting}: median and middle half of {flags.runs} runs", size="medium")
        support.save_figure(figure, flags.out / f"rastrigin_{name}.png")


if __name__ == "__main__":
    support.run(main)
