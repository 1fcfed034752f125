"""The default, NSGA-II and NSGA-III on a broken front of two objectives and a surface of three."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import pandas as pd

import jaxga
from experiments import jaxga_support as support
from jaxga import presets, problems

PROBLEMS = {"ZDT3": (problems.zdt3, 30), "DTLZ2": (problems.dtlz2, 12)}


def solve(name: str, runs: int, evaluations: int, seed: int) -> jaxga.Study:
    objective, genes = PROBLEMS[name]
    space = jaxga.Real(0, 1, genes)
    algorithms = {
        "default": space,
        "NSGA-II": presets.nsga2(space),
        "NSGA-III": presets.nsga3(space),
    }
    return jaxga.compare(objective, algorithms, runs=runs, evaluations=evaluations, key=seed)


def main(arguments: Sequence[str] | None = None) -> None:
    flags = support.command("pareto", __doc__, runs=15, evaluations=20_000).parse_args(arguments)
    figure, tables = plt.figure(figsize=(11, 4.6), layout="constrained"), {}
    for place, name in enumerate(PROBLEMS, 1):
        study = solve(name, flags.runs, flags.evaluations, flags.seed)
        print(f"{name}\n{study}\n", flush=True)
        surface = len(study["default"].maximize) == 3
        ax = figure.add_subplot(1, len(PROBLEMS), place, projection="3d" if surface else None)
        study.plot(ax=ax)
        ax.set_title(f"{name}: the median run of each", loc="left", size="medium")
        tables[name] = study.summary()
    table = pd.concat(tables, names=["problem"]).reset_index("problem")
    support.save_table(table, flags.out / "pareto.csv")
    support.save_figure(figure, flags.out / "pareto.png")


if __name__ == "__main__":
    support.run(main)
