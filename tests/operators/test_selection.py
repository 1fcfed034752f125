import jax
import numpy as np
import pytest

from jaxga import Scores
from jaxga.operators.selection import Rank, Roulette, Tournament, Truncation
from tests.support import KEY, assert_frequencies

VALUES = np.array([3, 0, 4, 1, 2])  # each is its own place
ALL = [Tournament(1), Tournament(3), Tournament(12), Roulette(), Rank(1.5), Truncation(0.4)]


def draw(selection, values):
    return jax.jit(lambda select, scores: select(KEY, scores, 100_000))(selection, Scores(values))


def tournament_chances(members, size):
    return -np.diff((1 - np.arange(members + 1) / members) ** size)


@pytest.mark.parametrize(
    ("selection", "by_place"),
    [
        *((Tournament(size), tournament_chances(5, size)) for size in (1, 2, 3, 8, 9)),
        (Roulette(), np.array([4, 3, 2, 1, 0]) / 10),
        (Rank(2), np.array([2, 1.5, 1, 0.5, 0]) / 5),
        (Rank(1.4), np.array([1.4, 1.2, 1, 0.8, 0.6]) / 5),
        (Rank(1), np.full(5, 0.2)),
        (Truncation(0.6), np.array([1, 1, 1, 0, 0]) / 3),
        (Truncation(0.01), np.array([1, 0, 0, 0, 0])),
        (Truncation(1), np.full(5, 0.2)),
    ],
)
def test_chances_are_the_textbook_ones(selection, by_place):
    assert_frequencies(draw(selection, VALUES), by_place[VALUES])


def test_a_large_tournament_in_a_large_population():
    places = np.random.default_rng(0).permutation(1000)
    winners = places[draw(Tournament(17), places)]
    assert_frequencies(np.minimum(winners, 300), [*tournament_chances(1000, 17)[:300], 0.7**17])


@pytest.mark.parametrize("selection", ALL)
@pytest.mark.parametrize("value", [0, -3, np.inf, np.nan])
def test_equal_members_have_equal_chances(selection, value):
    assert_frequencies(draw(selection, np.full(5, value)), np.full(5, 0.2))


def test_members_tied_at_the_cut_share_the_places_inside_it():
    assert_frequencies(draw(Truncation(0.4), [1, 1, 0, 1, 2]), [1 / 6, 1 / 6, 1 / 2, 1 / 6, 0])


@pytest.mark.parametrize("selection", ALL)
@pytest.mark.parametrize("nan", [np.nan, -np.nan])
def test_nan_is_treated_as_the_worst(selection, nan):
    np.testing.assert_array_equal(
        draw(selection, [3, 0, nan, 1, 2]), draw(selection, [3, 0, 1e38, 1, 2])
    )


def test_roulette_with_a_lower_bound():
    weights = np.array([1, 1, 1 / 2, 1 / 4, 0, 0])
    draws = draw(Roulette(lower_bound=-5), [-7, -5, -4, -2, np.inf, np.nan])
    assert_frequencies(draws, weights / weights.sum())
    assert_frequencies(draw(Roulette(0), [1e38, 3e38, np.nan]), [0.75, 0.25, 0])
