import re

import pytest

from experiments import knapsack, neuroevolution, tsp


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
