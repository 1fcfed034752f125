"""Every optimum of Himmelblau's and Shubert's functions from one run; a plain GA finds one."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import jax
import jax.numpy as jnp
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from jax import Array
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import jaxga
from experiments import jaxga_support as support
from jaxga import presets, problems

ACCURACY, APART = 1, 0.03  # enough to tell basins apart: in value, and in the unit square


@dataclass(frozen=True)
class Landscape:
    objective: Callable[[Array], Array]
    bound: float
    minimum: float
    optima: int


LANDSCAPES = {
    "Himmelblau": Landscape(problems.himmelblau, 6, 0, 4),
    "Shubert": Landscape(problems.shubert, 10, -186.7309, 18),
}


def solve(landscape: Landscape, runs: int, evaluations: int, seed: int) -> jaxga.Study:
    space = jaxga.Real(-landscape.bound, landscape.bound, shape=2)
    algorithms = {"traditional": presets.traditional(space), "niching": presets.niching(space)}
    return jaxga.compare(
        landscape.objective, algorithms, runs=runs, evaluations=evaluations, key=seed
    )


def optima_found(landscape: Landscape, run: jaxga.Result) -> np.ndarray:
    solutions, values = run.distinct(min_distance=APART)
    return solutions[values < landscape.minimum + ACCURACY]


def draw_run(ax: Axes, landscape: Landscape, run: jaxga.Result) -> None:
    axis = np.linspace(-landscape.bound, landscape.bound, 400)
    heights = jax.vmap(jax.vmap(landscape.objective))(jnp.stack(np.meshgrid(axis, axis), axis=-1))
    depth = pd.Series(np.ravel(heights)).rank().to_numpy().reshape(heights.shape)
    ax.imshow(
        depth, extent=(*axis[[0, -1]], *axis[[0, -1]]), origin="lower", cmap="Greys_r", alpha=0.45
    )
    ax.plot(*run.population.T, ".", ms=4, color="#0072B2", label="last population")
    found = optima_found(landscape, run)
    ax.plot(*found.T, "o", ms=9, mfc="none", mec="#D55E00", mew=1.8, label="optimum found")
    ax.set(xlabel="x", ylabel="y")


def draw(studies: dict[str, jaxga.Study]) -> Figure:
    figure, axes = plt.subplots(2, 2, figsize=(8, 8.4), layout="constrained")
    for row, (name, study) in zip(axes, studies.items(), strict=True):
        landscape = LANDSCAPES[name]
        for ax, (algorithm, result) in zip(row, study.items(), strict=True):
            draw_run(ax, landscape, result[0])
            found = f"{len(optima_found(landscape, result[0]))} of {landscape.optima} optima"
            ax.set_title(f"{name}, {algorithm}: {found}", loc="left", size="medium")
    handles = ax.get_legend_handles_labels()
    figure.legend(
        *handles, loc="outside lower center", ncols=2, frameon=False, title="Darker is lower"
    )
    return figure


def main(arguments: Sequence[str] | None = None) -> None:
    flags = support.command("optima", __doc__, runs=15, evaluations=100_000).parse_args(arguments)
    studies = {
        name: solve(landscape, flags.runs, flags.evaluations, flags.seed)
        for name, landscape in LANDSCAPES.items()
    }
    table = pd.DataFrame(
        (name, LANDSCAPES[name].optima, algorithm, index, len(optima_found(LANDSCAPES[name], run)))
        for name, study in studies.items()
        for algorithm, result in study.items()
        for index, run in enumerate(result)
    ).set_axis(["function", "optima", "algorithm", "run", "found"], axis=1)
    found = table.groupby(["function", "optima", "algorithm"]).found.agg(["min", "median", "max"])
    print(f"Optima found by each of {flags.runs} runs\n{found}\n")
    support.save_table(table, flags.out / "optima.csv")
    support.save_figure(draw(studies), flags.out / "optima.png")


if __name__ == "__main__":
    support.run(main)
