import re

import numpy as np
import pandas as pd
import pytest
from jax.tree_util import Partial

import jaxga
from experiments import rastrigin

pytestmark = pytest.mark.usefixtures("optimized")

# Means of 100 runs of an independent implementation, with standard errors of about 5%: the best
# at generations 10, 50, 250 and 1000, then the population's mean and its PD at 10, 50 and 1000.
REFERENCE = {
    100: {
        "adaptive": [76, 24.7, 4.36, 0.314, 102, 42, 17.4, 29, 22, 20],
        "traditional": [121, 30.7, 5.31, 0.371, 182, 38, 4.6, 59, 12, 8],
        "tuned fixed": [66, 13.6, 1.16, 0.068, 91, 32, 18.4, 29, 22, 21],
    },
    40: {
        "adaptive": [124, 52.6, 14.5, 2.62, 156, 79, 31.9, 34, 27, 24],
        "traditional": [143, 54.6, 13.5, 2.14, 187, 63, 6.6, 47, 9, 6],
    },
}
RUNS = 50


def study(population, optimum, names, diversity="spread"):
    algorithms = rastrigin.algorithms(20, population, diversity)
    objective = Partial(rastrigin.shifted_rastrigin, optimum)
    return jaxga.compare(objective, {n: algorithms[n] for n in names}, runs=RUNS, generations=1000)


@pytest.mark.parametrize("population", REFERENCE)
@pytest.mark.slow
def test_runs_agree_with_the_reference(population):
    for name, result in study(population, 0.0, REFERENCE[population]).items():
        history, at = result.history, [10, 50, 1000]
        runs = np.hstack(
            [history.best[:, [10, 50, 250, 1000]], history.mean[:, at], history.diversity[:, at]]
        )
        expected = np.array(REFERENCE[population][name])
        rounding = np.where(expected == expected.round(), 0.5, 0)
        noise = runs.std(axis=0) * np.sqrt(1 / RUNS + 1 / 100)
        assert np.all(np.abs(runs.mean(axis=0) - expected) < 3.5 * noise + rounding), name


@pytest.mark.parametrize("optimum", [-4.0, 2.5])
@pytest.mark.slow
def test_the_spread_form_ends_alike_wherever_the_optimum_lies(optimum):
    for name, result in study(100, optimum, REFERENCE[100]).items():
        assert result.value.mean() == pytest.approx(REFERENCE[100][name][3], rel=0.25), name


@pytest.mark.slow
def test_the_coefficient_form_depends_on_where_the_optimum_lies():
    ends = [study(100, at, ["adaptive"], "coefficient")["adaptive"].value for at in (0.0, -4.0)]
    assert np.mean(ends, axis=1) == pytest.approx([0.30, 1.33], rel=0.25)


@pytest.mark.manual
def test_the_command_shows_the_papers_claims_and_writes_its_files(tmp_path, capsys):
    rastrigin.main(["--out", str(tmp_path / "new" / "folder")])
    claims = re.findall(r"^  \d\. .*: (\w+) \(", printed := capsys.readouterr().out, re.MULTILINE)
    assert claims == ["holds"] * 3
    assert "against the tuned fixed GA: fails" in printed
    assert len(pd.read_csv(tmp_path / "new/folder/rastrigin.csv")) == 3 * 15 * 1001
    assert len(list(tmp_path.glob("new/folder/rastrigin_*.png"))) == 2


def test_verdicts_follow_the_data():
    low, high = np.arange(10.0), np.arange(10.0) * 2 + 1
    assert rastrigin.verdict(low, high).startswith("holds")
    assert rastrigin.verdict(high, low).startswith("fails")
    assert rastrigin.verdict(low[:2], high[:2]).startswith("not shown")
    assert rastrigin.verdict(low, low).startswith("not shown")


@pytest.mark.parametrize("flags", ["--runs 0", "--population 1", "--optimum nan", "--seed -1"])
def test_bad_flags_are_named(flags, capsys):
    with pytest.raises(SystemExit):
        rastrigin.main(flags.split())
    assert f"{flags.split()[0]}: must" in capsys.readouterr().err
