"""`Subset`, `Simplex` and integers on a log scale."""

import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import jaxga
from jaxga import Integer, Simplex, Subset, crossover
from tests.support import KEY, assert_distribution, assert_frequencies

SUBSETS = list(itertools.combinations(range(6), 3))


def numbered(subsets):
    return [SUBSETS.index(tuple(row)) for row in np.asarray(subsets).tolist()]


def test_every_subset_is_as_likely():
    assert_frequencies(numbered(jax.jit(lambda: Subset(6, 3).sample(KEY, 4000))()), [1 / 20] * 20)
    assert jax.eval_shape(lambda: Subset(10**9, 2).sample(KEY, 1000)).shape == (1000, 2)


def test_a_nudge_exchanges_any_member_for_any_other():
    moved = jax.jit(Subset(6, 3).nudge)(KEY, jnp.tile(jnp.array([0, 2, 5]), (3000, 1)), 0)
    assert_frequencies(numbered(moved), [(len({0, 2, 5} & set(s)) == 2) / 9 for s in SUBSETS])


def test_a_child_has_all_that_its_parents_share_and_nothing_that_they_lack():
    parents = (jnp.tile(jnp.array(row), (2000, 1)) for row in ([0, 1, 3], [3, 4, 5]))
    children = jax.jit(crossover.Uniform(1))(KEY, Subset(6, 3), *parents)
    possible = [(0, 1, 3), (0, 3, 5), (1, 3, 4), (3, 4, 5)]
    assert_frequencies(numbered(children), [(subset in possible) / 4 for subset in SUBSETS])


def test_any_integers_are_confined_to_a_subset():
    given = jnp.array([[9, 9, 9], [-1, 0, 0], [5, 1, 3]])
    assert Subset(6, 3).confine(given).tolist() == [[3, 4, 5], [0, 1, 2], [1, 3, 5]]


def test_weights_are_uniform_on_the_simplex():
    space = Simplex(4)
    weights = jax.jit(lambda: space.decode(space.sample(KEY, 3000)))()
    assert_distribution(weights[:, 2], stats.beta(1, 3).cdf)
    assert space.decode(jnp.zeros((1, 4))).tolist() == [[0.25] * 4]


@pytest.mark.slow
def test_a_weight_can_end_at_exactly_zero():
    wanted = np.array([0.7, 0.5, -1, -1])
    result = jaxga.minimize(lambda w: jnp.sum((w - wanted) ** 2), Simplex(4), evaluations=3000)
    np.testing.assert_allclose(result.solution, [0.6, 0.4, 0, 0], rtol=5e-3)


def test_integers_on_a_log_scale():
    space, edges = Integer(1, 6, log=True), np.log(np.arange(7) + 0.5)
    drawn = jax.jit(lambda: space.sample(KEY, 5000))()
    assert_frequencies(drawn - 1, np.diff(edges) / np.ptp(edges))
    one, two, three, six = space.encode([1, 2, 3, 6])
    assert space.distance(one, two) == pytest.approx(space.distance(three, six))


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Subset(3, 4), "k must be a whole number, at least 1 and at most 3"),
        (lambda: Subset(6, 3).encode([1, 1, 2]), "not 3 different whole numbers"),
        (lambda: Subset(6, 3).encode([1, 2, 6]), "outside its bounds"),
        (lambda: Simplex(2).encode([0.5, 0.6]), "must sum to 1; got 1.1"),
        (lambda: Simplex(0), "n must be a whole number"),
        (lambda: Integer(0, 9, log=True), "low must be at least 1"),
    ],
)
def test_bad_input_is_refused(build, message):
    with pytest.raises(ValueError, match=message):
        build()
