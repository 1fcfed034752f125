import re

import pandas as pd
import pytest

from experiments import illuminate, knapsack, neuroevolution, optima, pareto, tsp

pytestmark = [pytest.mark.manual, pytest.mark.usefixtures("optimized")]


@pytest.mark.parametrize(
    ("experiment", "figure", "limits"),
    [
        (knapsack, r"([\d.]+)% below", (0, 1)),
        (tsp, r"([\d.]+)% above", (0, 5)),
        (neuroevolution, r"by run; median (\d+)", (50, 50)),
    ],
    ids=["knapsack", "tsp", "neuroevolution"],
)
def test_the_defaults_solve_it(experiment, figure, limits, tmp_path, capsys):
    experiment.main(["--out", str(tmp_path)])
    assert limits[0] <= float(re.search(figure, capsys.readouterr().out)[1]) <= limits[1]
    assert len(list(tmp_path.glob("*.png"))) == 1


@pytest.mark.parametrize("experiment", [pareto, illuminate], ids=["pareto", "illuminate"])
def test_the_default_has_the_best_front_or_archive(experiment, tmp_path):
    experiment.main(["--out", str(tmp_path), "--runs", "2"])
    (table,) = map(pd.read_csv, tmp_path.glob("*.csv"))
    medians = table["median"].to_numpy().reshape(-1, 3)
    assert (medians.argmax(axis=1) == 0).all()
    assert len(list(tmp_path.glob("*.png"))) == 1


def test_niching_finds_every_optimum_where_a_traditional_ga_finds_one(tmp_path):
    optima.main(["--out", str(tmp_path), "--runs", "2"])
    table = pd.read_csv(tmp_path / "optima.csv").set_index("algorithm")
    assert table.found["niching"].tolist() == table.optima["niching"].tolist()
    assert table.found["traditional"].median() <= 1
    assert (tmp_path / "optima.png").exists()
