"""The smoothest pose of a jointed arm for every place that its tip can reach."""

from collections.abc import Sequence

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.figure import Figure

import jaxga
from experiments import jaxga_support as support
from jaxga import presets, problems

JOINTS, SIDE = 40, 60


def draw(study: jaxga.Study) -> Figure:
    figure, axes = plt.subplots(2, 2, figsize=(10, 8), layout="constrained")
    for ax, (name, archives) in zip(axes.flat, study.items(), strict=False):
        archives[0].plot(["x of the tip", "y of the tip"], ax=ax)
        ax.images[0].set_clim(70, 100)
        ax.set_title(f"{name}: {archives[0].coverage:.0%} of the cells", loc="left", size="medium")
    study.plot(ax=axes.flat[-1])
    axes.flat[-1].set_ylim(bottom=0)
    return figure


def main(arguments: Sequence[str] | None = None) -> None:
    flags = support.command("illuminate", __doc__, runs=7, evaluations=150_000).parse_args(
        arguments
    )
    space, cells = jaxga.Real(-np.pi, np.pi, JOINTS), jaxga.Grid(-JOINTS, JOINTS, (SIDE, SIDE))
    algorithms = {
        "default": space,
        "MAP-Elites": presets.map_elites(space, cells),
        "CMA-MAE": presets.cma_mae(space, cells, rotate=False),
    }
    options = {"runs": flags.runs, "evaluations": flags.evaluations, "key": flags.seed}
    study = jaxga.Study(jaxga.compare(problems.arm, algorithms, maximize=True, **options), 0)
    print(f"{study}\n")
    support.save_table(study.summary(), flags.out / "illuminate.csv")
    support.save_figure(draw(study), flags.out / "illuminate.png")


if __name__ == "__main__":
    support.run(main)
