import numpy as np
import pandas as pd
import pytest

from benchmarks import numpy_loop
from experiments import conjectures, dejong
from experiments.dejong_suite import MEASURES
from jaxga import problems

pytestmark = pytest.mark.usefixtures("optimized")

# On-line, off-line and best of an independent implementation: means of 100 seeds.
REFERENCE = [
    (248.67, 10.79, 7.80),
    (18.84, 0.57, -2.46),
    (5.99, 2.31, -0.55),
    (5.18, 0.48, -2.45),
    (14.80, -0.15, -2.93),
    (16.73, -0.84, -3.68),
    (21.54, -1.70, -4.47),
    (34.19, -2.22, -4.82),
    (47.56, -2.41, -4.92),
    (45.49, -2.50, -5.03),
]


@pytest.mark.manual
def test_the_command_at_30_seeds_agrees_with_the_reference_and_the_paper(tmp_path, capsys):
    dejong.main(["--runs", "30", "--out", str(tmp_path)])
    trials = pd.read_csv(tmp_path / "dejong.csv")
    runs = trials.groupby(["algorithm", "run"], sort=False)[list(MEASURES)].mean()
    rows = runs.groupby("algorithm", sort=False)
    assert len(trials) == 5 * 10 * 30
    assert not trials["unrepaired"].any()
    assert np.all(np.abs(rows.mean() - np.array(REFERENCE)) < 4 * np.sqrt(1.3) * rows.sem())
    correlations = rows.mean().corrwith(dejong.PAPER, method="spearman")
    assert np.all(correlations >= [0.75, 0.85, 0.85])

    printed = capsys.readouterr().out
    assert f"on-line {correlations['online']:.2f}" in printed
    assert "Uniqueness 12 beats R1 off-line: holds" in printed
    assert "on-line loss, or more: fails" in printed
    assert (tmp_path / "dejong_best.png").exists()


def test_flags_choose_the_other_readings(tmp_path):
    flags = dejong.parse(["--dejong-bits", "--textbook-crowding", "--out", str(tmp_path)])
    rows = dejong.algorithms(flags, problems.F2)
    assert list(rows) == list(dejong.PAPER.index)
    assert rows[dejong.BOTH].space.genes == 24
    assert rows[dejong.BOTH].survival.worst_of == rows[dejong.CROWDING].survival.worst_of == 1


@pytest.mark.parametrize("name", ["F1", "F2", "F3", "F5"])
def test_the_numpy_loop_has_the_same_functions(name):
    problem, rng = problems.DE_JONG[name], np.random.default_rng(0)
    x = rng.uniform(problem.space.low, problem.space.high, problem.space.shape) / 2
    assert numpy_loop.FUNCTIONS[name](x, rng) == pytest.approx(float(problem.objective(x)), 1e-4)


@pytest.mark.manual
def test_the_conjectures(tmp_path, capsys, monkeypatch):
    monkeypatch.setattr(problems, "DE_JONG", {"F1": problems.F1})  # one of five, to compile less
    conjectures.main(["--runs", "12", "--trials", "2000", "--out", str(tmp_path)])
    printed = capsys.readouterr().out
    assert "'Constant uniqueness 8' beats 'Holland R1', off-line: holds" in printed
    assert "'Hamming 12, lost alleles first' beats 'Hamming 12', on-line: fails" in printed
    for suffix in ("csv", "png"):
        assert len(list(tmp_path.glob(f"conjectures_*.{suffix}"))) == 4
