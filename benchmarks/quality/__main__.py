"""Score jaxga and the peers at equal evaluations, on public suites and generated problems."""

import argparse
import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import Executor, ProcessPoolExecutor, as_completed
from functools import partial
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd
from matplotlib.figure import Figure
from tqdm.auto import tqdm

from benchmarks.quality import families, ours, peers, suites
from benchmarks.quality.suites import Solver
from jaxga import presets

OURS = "jaxga"
DEFAULT = {OURS: partial(ours.solve, presets.default)}
IPOP = {"IPOP-CMA-ES": peers.each(peers.ipop_cma)}
ON_REALS = (
    DEFAULT
    | IPOP
    | {
        "pymoo GA": peers.each(peers.pymoo_ga),
        **{
            f"evosax {name}": peers.each(partial(peers.evosax_ga, name))
            for name in ("SAMR_GA", "GESMR_GA", "SimpleGA")
        },
    }
)
ON_BITS = DEFAULT | {
    "(1+1) EA": peers.each(peers.one_plus_one),
    "pymoo GA": peers.each(peers.pymoo_ga),
    "DEAP": peers.each(peers.deap_ga),
}
NICHING: dict[str, Solver] = {
    OURS: partial(ours.solve, presets.niching),
    "pymoo NicheGA": peers.each(peers.pymoo_niching),
}
CONTESTS: dict[str, tuple[Callable[[Solver], pd.Series], dict[str, Solver]]] = {
    "bbob-10": (partial(suites.bbob, genes=10, budget=20_000), ON_REALS),
    "bbob-20": (partial(suites.bbob, genes=20, budget=20_000), ON_REALS),
    "bbob-40": (partial(suites.bbob, genes=40, budget=20_000), DEFAULT | IPOP),
    "pbo-100": (partial(suites.pbo, genes=100, budget=20_000), ON_BITS),
    "pbo-64": (
        partial(suites.pbo, genes=64, budget=10_000, instances=suites.INSTANCES + suites.PERMUTED),
        ON_BITS,
    ),
    "niching": (suites.niching, NICHING),
}
_TIE = 1e-9


def summary(contest: str, scores: pd.DataFrame) -> pd.DataFrame:
    """PBO's functions have no common scale, so there the functions won and lost are counted."""
    if not contest.startswith("pbo"):
        share = "Share of optima found" if contest == "niching" else "Share of targets reached"
        return scores.mean().to_frame(share)
    leads = scores.drop(columns=OURS).rsub(scores[OURS], axis=0)
    return pd.DataFrame({"jaxga wins": (leads > _TIE).sum(), "jaxga loses": (leads < -_TIE).sum()})


def draw(summaries: dict[str, pd.DataFrame]) -> Figure:
    heights = [len(table) + 1 for table in summaries.values()]
    size = 7, 0.8 * len(heights) + 0.25 * sum(heights)
    figure, axes = plt.subplots(
        len(heights), figsize=size, height_ratios=heights, layout="constrained", squeeze=False
    )
    for ax, (contest, table) in zip(axes.flat, summaries.items(), strict=True):
        shares = table.shape[1] == 1
        grey = {table.columns[0]: ["#0072B2" if n == OURS else "#999999" for n in table.index]}
        table.rename_axis(None).plot.barh(
            ax=ax, color=grey if shares else ["#0072B2", "#D55E00"], width=0.8
        )
        for bars in ax.containers:
            ax.bar_label(bars, fmt="%.2f" if shares else "%d", padding=3, size="small")
        ax.set(xlim=(0, 1.05 if shares else 25), xlabel=table.columns[0] if shares else "Functions")
        ax.set_title(contest, loc="left", size="medium")
        ax.legend(frameon=False, loc="upper right").set_visible(not shares)
        ax.invert_yaxis()
        ax.spines[["top", "right"]].set_visible(False)
    return figure


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.quality", description=__doc__)
    every = [*CONTESTS, *families.FAMILIES]
    parser.add_argument("--only", nargs="+", choices=every, default=every)
    parser.add_argument("--no-presets", action="store_true", help="leave out our other presets")
    parser.add_argument("--no-peers", action="store_true", help="score jaxga alone")
    parser.add_argument("--out", type=Path, default="results", help="folder for the CSV and plot")
    flags = parser.parse_args()
    flags.out.mkdir(parents=True, exist_ok=True)

    os.environ["OMP_NUM_THREADS"] = "1"  # for the workers, which already fill the cores
    with ProcessPoolExecutor(mp_context=multiprocessing.get_context("spawn")) as pool:
        score_suites(pool, [name for name in flags.only if name in CONTESTS], flags)
        score_families(pool, [name for name in flags.only if name not in CONTESTS], flags)


def score_families(pool: Executor, names: list[str], flags: argparse.Namespace) -> None:
    score = partial(families.gaps, others=not flags.no_presets, peers=not flags.no_peers)
    jobs = {pool.submit(score, name): name for name in names}
    for job in as_completed(jobs):
        name, gaps = jobs[job], job.result()
        gaps.rename("gap").to_csv(flags.out / f"{name}.csv")
        table = families.summary(name, gaps).to_string(float_format="{:.3g}".format)
        print(f"\n{name}: median gaps\n{table}", flush=True)


def score_suites(pool: Executor, names: list[str], flags: argparse.Namespace) -> None:
    jobs = {
        (contest, name): pool.submit(CONTESTS[contest][0], solver)
        for contest in names
        for name, solver in CONTESTS[contest][1].items()
        if name == OURS or not flags.no_peers
    }
    if not jobs:
        return
    scores = pd.concat({job: future.result() for job, future in tqdm(jobs.items())})
    scores = scores.rename_axis(["contest", "solver", "function"]).rename("score")
    scores.to_csv(flags.out / "quality.csv")
    summaries = {c: summary(c, scores[c].unstack("solver", sort=False)) for c in names}
    summaries = {contest: table for contest, table in summaries.items() if len(table)}
    for contest, table in summaries.items():
        print(f"\n{contest}\n{table.round(3).to_string()}")
    if summaries:
        draw(summaries).savefig(flags.out / "quality.png", dpi=130)


if __name__ == "__main__":
    main()
