"""A travelling salesman's tour, beside its exact optimum: a cyclic permutation."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import jaxga
from experiments import jaxga_support as support
from jaxga.problems import Salesman


def solve(salesman: Salesman, runs: int, evaluations: int, seed: int) -> jaxga.Result:
    space = jaxga.Permutation(len(salesman.cities), cyclic=True)
    return jaxga.minimize(salesman.length, space, runs=runs, evaluations=evaluations, key=seed)


def draw(salesman: Salesman, result: jaxga.Result, optimum: float) -> Figure:
    figure, (curve, plan) = plt.subplots(1, 2, figsize=(10, 4.4), layout="constrained")
    result.plot(logx=True, ax=curve)
    curve.axhline(optimum, color="black", linestyle=":", label="exact optimum")
    curve.set_title(f"Median and middle half of {len(result)} runs", loc="left", size="medium")
    curve.legend(frameon=False)
    best = result.best_run
    plan.plot(*salesman.cities[[*best.solution, best.solution[0]]].T, "o-", c="#0072B2", ms=4)
    plan.set(xlabel="x", ylabel="y", aspect="equal")
    plan.set_title(f"The best run's tour, of length {best.value:.3f}", loc="left", size="medium")
    return figure


def main(arguments: Sequence[str] | None = None) -> None:
    parser = support.command("tsp", __doc__, runs=5, evaluations=200_000)
    parser.add_argument("--cities", type=support.at_least(3), default=60, help="number of cities")
    flags = parser.parse_args(arguments)

    salesman = Salesman.random(flags.cities, flags.seed)
    result = solve(salesman, flags.runs, flags.evaluations, flags.seed)
    print(result, flush=True)
    optimum = salesman.optimum()
    gap = max(np.median(result.value) / optimum - 1, 0)
    print(f"\nExact optimum {optimum:.4f}; the median run is {gap:.2%} above it\n")
    support.save_figure(draw(salesman, result, optimum), flags.out / "tsp.png")


if __name__ == "__main__":
    support.run(main)
