"""The time of a run with several objectives, beside pymoo and QDax."""

import argparse
from functools import partial

import jaxga
from benchmarks import timing
from benchmarks.pareto import peers
from benchmarks.pareto.suite import TASKS
from benchmarks.timing import Contender
from jaxga import presets

RUNS, BUDGET, LARGE = 15, 20_000, 10_000


def ours(name: str, ga: object, runs: int | None, evaluations: int) -> Contender:
    options = {"runs": runs, "evaluations": evaluations, "progress": False}
    return partial(jaxga.pareto, TASKS[name].objective, ga, **options)  # type: ignore[arg-type]


def races() -> dict[str, dict[str, tuple[Contender, int]]]:
    """Return the contenders of each race, with the runs that each makes. pymoo's take turns."""
    zdt1, large_budget = TASKS["zdt1"], 21 * LARGE
    return {
        "nsga2": {
            "jaxga": (ours("zdt1", presets.nsga2(zdt1.space), RUNS, BUDGET), RUNS),
            "pymoo": (partial(peers.pymoo, "NSGA-II", zdt1, BUDGET, 0), 1),
            "QDax": (peers.qdax_nsga2(zdt1, BUDGET // peers.MEMBERS - 1, RUNS), RUNS),
            "QDax, one run": (peers.qdax_nsga2(zdt1, BUDGET // peers.MEMBERS - 1, 1), 1),
        },
        **{
            f"default on {name}": {
                "jaxga": (ours(name, TASKS[name].space, RUNS, BUDGET), RUNS),
                "pymoo SMS-EMOA": (partial(peers.pymoo, "SMS-EMOA", TASKS[name], BUDGET, 0), 1),
            }
            for name in ("zdt1", "dtlz2")
        },
        **{
            f"{LARGE} members on {name}": {
                "jaxga": (
                    ours(
                        name, presets.nsga2(task.space, population_size=LARGE), None, large_budget
                    ),
                    1,
                ),
                "pymoo, no duplicate check": (
                    partial(
                        peers.pymoo,
                        "NSGA-II",
                        task,
                        large_budget,
                        0,
                        pop_size=LARGE,
                        eliminate_duplicates=False,
                    ),
                    1,
                ),
            }
            for name, task in (("zdt1", zdt1), ("dtlz2", TASKS["dtlz2"]))
        },
    }


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.pareto.speed", description=__doc__)
    parser.add_argument("--repeats", type=int, default=5)
    flags = parser.parse_args()
    print(timing.machine())
    for title, entrants in races().items():
        timings = timing.race(
            {name: run for name, (run, _) in entrants.items()}, flags.repeats, cold=False
        )
        each = {name: timings[name].warm / runs for name, (_, runs) in entrants.items()}
        print(f"\n{title}: jaxga compiles in {timings['jaxga'].compiling:.1f} s")
        for name, seconds in each.items():
            print(f"  {name:<26}{1000 * seconds:9.1f} ms a run{seconds / each['jaxga']:8.1f} x")


if __name__ == "__main__":
    main()
