"""A knapsack, beside its exact optimum: bits, `maximize` and a constraint."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import jaxga
from experiments import jaxga_support as support
from jaxga.problems import Knapsack


def solve(sack: Knapsack, runs: int, evaluations: int, seed: int) -> jaxga.Result:
    space = jaxga.Bits(len(sack.values))
    return jaxga.maximize(
        sack.value, space, constraints=sack.overweight, runs=runs, evaluations=evaluations, key=seed
    )


def draw(sack: Knapsack, result: jaxga.Result, optimum: int) -> Figure:
    figure, (curve, items) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
    result.plot(logx=True, ax=curve)
    curve.axhline(optimum, color="black", linestyle=":", label="exact optimum")
    curve.set_title(f"Median and middle half of {len(result)} runs", loc="left", size="medium")
    curve.legend(frameon=False, loc="lower right")
    packed = result.best_run.solution
    items.scatter(sack.weights[packed], sack.values[packed], color="#0072B2", label="packed")
    items.scatter(
        sack.weights[~packed], sack.values[~packed], c="#D55E00", marker="x", label="left"
    )
    items.set(xlabel="Weight", ylabel="Value")
    items.set_title("The best run's items", loc="left", size="medium")
    items.legend(frameon=False, loc="upper left", bbox_to_anchor=(1, 1))
    return figure


def main(arguments: Sequence[str] | None = None) -> None:
    parser = support.command("knapsack", __doc__, runs=5, evaluations=50_000)
    parser.add_argument("--items", type=support.at_least(2), default=70, help="number of items")
    flags = parser.parse_args(arguments)

    sack = Knapsack.random(flags.items, flags.seed)
    result, optimum = solve(sack, flags.runs, flags.evaluations, flags.seed), sack.optimum()
    gap = (optimum - np.median(result.feasible_value)) / max(optimum, 1)
    print(f"{result}\n\nExact optimum {optimum}; the median run is {gap:.2%} below it\n")
    support.save_figure(draw(sack, result, optimum), flags.out / "knapsack.png")


if __name__ == "__main__":
    support.run(main)
