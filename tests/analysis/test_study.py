import copy
import dataclasses
import io

import matplotlib.pyplot as plt
import numpy as np
import pytest

from jaxga import History, Result, Study
from jaxga.analysis.candidates import Candidates
from jaxga.analysis.statistics import holm

AWKWARD_NAMES = ["$x_{", "_hidden", "<b>&", "a $1 or $2", 0.1, ("pair", 2)]


def result(values, maximize=False):
    values = np.asarray(values, np.float32)
    runs = len(values)
    history = {
        "generation": np.tile([0, 1], (runs, 1)),
        "evaluations": np.tile([10, 19], (runs, 1)),
        "best": np.stack([values + 100, values], axis=1),
    }
    fields = dict.fromkeys(("value", "online", "offline"), values) | {
        "solution": np.zeros((runs, 2)),
        "feasible": ~np.isnan(values),
        "evaluations": np.full(runs, 19),
        "generations": np.full(runs, 1),
        "stop_reason": np.where(np.isnan(values), "failed", "generations"),
        "failed": 19 * np.isnan(values),
        "values": np.zeros((runs, 10)),
    }
    defaults = {
        name: np.zeros(runs) for name in (field.name for field in dataclasses.fields(Result))
    }
    fields["candidates"] = Candidates(None, [], np.arange(runs), False)
    return Result(**defaults | fields | {"history": History(history), "maximize": maximize})


@pytest.fixture(autouse=True)
def close_figures():
    yield
    plt.close("all")


def test_summary_has_quartiles_and_an_interval_for_the_median():
    (row,) = Study({"a": result(np.arange(101))}).summary().itertuples()
    assert (row.q1, row.median, row.q3) == (25, 50, 75)
    # The order statistics 50 +- 1.96 * sqrt(101) / 2.
    assert (row.ci_low, row.ci_high) == pytest.approx((40, 60), abs=1.5)


@pytest.mark.parametrize("maximize", [False, True])
def test_the_paired_test_of_a_worked_case(maximize):
    base, leads = np.arange(8) * 100, np.array([1, -2, 3, 4, 5, 6, 7, 0])
    worse = base + (-leads if maximize else leads)
    (row,) = Study({"a": result(base, maximize), "b": result(worse, maximize)}).tests().itertuples()
    assert (row.wins, row.losses) == (6, 1)
    assert row.effect == pytest.approx((26 - 2) / 28)
    assert row.p == pytest.approx(2 * 3 / 2**7)  # three sets of ranks sum to 2 or less


def test_holm():
    np.testing.assert_allclose(holm(np.array([0.01, 0.04, 0.03, 0.005])), [0.03, 0.06, 0.06, 0.02])
    np.testing.assert_allclose(holm(np.array([0.6, 0.7])), [1, 1])


def test_every_pair_is_tested_and_corrected():
    tests = Study({k: result(np.arange(1, 11) * k) for k in (1, 2, 3)}).tests()
    assert tests[["first", "second"]].to_numpy().tolist() == [[1, 2], [1, 3], [2, 3]]
    np.testing.assert_allclose(tests["p_holm"], 3 * 2 / 2**10)


def test_a_failed_run_counts_as_the_worst():
    study = Study({"a": result([1, 2, np.nan]), "b": result([1, 2, np.inf])})
    assert study.summary()[["median", "q3", "failed_runs"]].to_numpy().tolist()[0] == [2, np.inf, 1]
    assert study.tests()["losses"][0] == 1
    assert "failed runs" in str(study)


@pytest.mark.parametrize(
    "values", [[1], [0, 0, 0], [np.inf, np.inf], [-np.inf, np.nan, 1], [np.nan, np.nan]], ids=str
)
def test_degenerate_studies_print_and_plot(values):
    study = Study({"a": result(values), "b": result(values)})
    assert study.tests()["p_holm"][0] == 1
    assert "Wilcoxon" in str(study)
    assert "stopped by" in str(study["a"])
    study.plot().savefig(io.BytesIO())


def test_the_plot_shows_the_median_against_evaluations():
    (ax,) = Study({"a": result([1, 2, 9])}).plot().axes
    assert ax.lines[0].get_xydata().tolist() == [[10, 102], [19, 2]]
    assert set(ax.collections[0].get_paths()[0].vertices[:, 1]) == {1.5, 5.5, 101.5, 105.5}
    assert (ax.get_xlabel(), ax.get_yscale()) == ("Evaluations", "log")
    assert result([-1, 2])[0].plot().axes[0].get_yscale() == "linear"
    with pytest.raises(ValueError, match="one of generation, evaluations, best; got 'worst'"):
        result([1]).plot("worst")


def test_names_stay_text():
    study = Study({name: result([1, 2]) for name in AWKWARD_NAMES})
    figure = study.plot()
    figure.savefig(io.BytesIO())
    texts = figure.axes[0].get_legend().get_texts()
    assert [text.get_text() for text in texts] == list(map(str, AWKWARD_NAMES))
    assert not any(text.get_parse_math() for text in texts)
    assert "<b>" not in study._repr_html_()
    assert "&lt;b&gt;&amp;" in study._repr_html_()
    assert study.to_dataframe()["algorithm"].unique().tolist() == AWKWARD_NAMES


def test_the_dataframe_is_tidy():
    frame = Study({"a": result([1, 2]), "b": result([3, 4])}).to_dataframe()
    assert list(frame) == ["algorithm", "run", "generation", "evaluations", "best"]
    assert len(frame) == 8
    assert frame.iloc[-1].tolist() == ["b", 1, 1, 19, 4]


def test_a_result_gives_its_runs():
    several = result([3, 1, 2])
    assert [run.value for run in several] == [3, 1, 2]
    assert several[1:].value.tolist() == [1, 2]
    assert several[-1].history.best.tolist() == [102, 2]
    assert copy.deepcopy(several).history["best"].shape == (3, 2)
    assert "median 2, quartiles 1.5 to 2.5" in several._repr_html_()
    assert "value        3\n" in str(several[0])
    with pytest.raises(TypeError, match="single run"):
        several[0][0]
    with pytest.raises(AttributeError, match="it has generation"):
        _ = several.history.wpd
