import jax
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from jaxga import Scores

NAN, INF = np.nan, np.inf
any_values = st.lists(st.floats(width=32, allow_subnormal=False), min_size=6, max_size=6)
views = jax.jit(lambda scores: (scores.order, scores.scaled, scores.weights))


def places(scores):
    return stats.rankdata(scores.order, "dense").tolist()


def test_nan_of_either_sign_comes_last_and_zeros_tie():
    assert places(Scores([NAN, INF, -NAN, 0.0, -0.0, -INF, -1])) == [5, 4, 5, 3, 3, 1, 2]


def test_feasible_members_come_first_then_smaller_violations():
    scores = Scores([9, 1, -5, -7, NAN, 0], violations=[0, 0, 1, 2, 0, NAN])
    assert places(scores) == [2, 1, 3, 4, 5, 5]
    assert scores.scaled.tolist() == [1, 0, 1, 1, 1, 1]


@pytest.mark.parametrize("penalty", [INF, NAN, 3e38, 1e38, 1e20, 1e6])
@pytest.mark.parametrize("count", [1, 5, 95])
def test_penalties_do_not_flatten_the_scale(penalty, count):
    scaled = Scores([-4, -2, 0, 2, 4] + [penalty] * count).scaled
    assert scaled.tolist() == [0, 0.25, 0.5, 0.75] + [1] * (count + 1)


@pytest.mark.parametrize(
    ("values", "scaled"),
    [
        ([7, 7, 7], [0, 0, 0]),
        ([0, 0, 0], [0, 0, 0]),
        ([-INF, 1, 2, 3], [0, 0, 0.5, 1]),
        ([-3e38, 0, 3e38], [0, 0.5, 1]),
        ([1e30, 2e30, 3e30], [0, 0.5, 1]),
        ([1e-30, 2e-30, 3e-30], [0, 0.5, 1]),
        ([True, False], [1, 0]),
    ],
)
def test_scaled_costs(values, scaled):
    np.testing.assert_allclose(Scores(values).scaled, scaled, atol=1e-6)


@given(any_values)
def test_any_values_give_a_monotone_scale_and_proper_weights(values):
    order, scaled, weights = map(np.asarray, views(Scores(values)))
    assert np.all((scaled >= 0) & (scaled <= 1))
    assert np.all(np.diff(scaled[np.argsort(order)]) >= 0)
    assert np.all(weights >= 0)
    assert weights.sum() == pytest.approx(1)
    if not np.isnan(values).all():
        assert not weights[np.isnan(values)].any()


def test_the_mean_skips_failures_and_does_not_overflow():
    assert Scores([1, NAN, 3]).mean == pytest.approx(2)
    assert Scores([3e38] * 4).mean == pytest.approx(3e38)
    assert Scores([NAN, NAN]).mean == np.inf


def test_a_lead_is_in_value_if_both_are_feasible_and_otherwise_in_violation():
    mine = Scores([1, 3, 9, 0, np.nan, 5], [0, 0, 0, 1, 0, 2])
    theirs = Scores([3, 1, 0, 0, 1, np.nan], [-1, 0, 4, 1.5, 0, 0])
    np.testing.assert_allclose(mine.improvement_over(theirs), [2, 0, 4, 0.5, 0, 1e36])
