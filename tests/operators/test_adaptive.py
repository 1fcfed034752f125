import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxga import Adaptive, Real, crossover, mutation
from tests.support import KEY, assert_frequencies, assert_share, population

SPACE = Real(0, 10, 2)
SQUARE = np.array([[4, 4], [4, 6], [6, 4], [6, 6]], np.float32)
CASES = {
    "A": population([0, 1, 2, 3], SQUARE),
    "B": population([0, 1, 2, 3], SQUARE - 3),
    "C": population([1, 1, 1, 5], [[5.0, 5]] * 3 + [[9, 1]]),
    "D": population([1, 1, 1, 1], [[5.0, 5]] * 4),
}
rates_of = jax.jit(lambda adaptive, members: adaptive.init(SPACE, members))


@pytest.mark.parametrize(
    ("case", "form", "pd", "wpd", "pc", "pm", "size"),
    [
        ("A", "spread", 34.6410, 29.2399, 0.538564, [0.065359, 0.098692, 0.132026, 0.165359], 3),
        ("B", "spread", 34.6410, 29.2399, 0.538564, [0.065359, 0.098692, 0.132026, 0.165359], 3),
        ("A", "coefficient", 50, 62.3393, 0.6, [0.05, 0.083333, 0.116667, 0.15], 5),
        ("B", "coefficient", 100, 100, 0.8, [0, 0.033333, 0.066667, 0.1], 8),
        ("C", "spread", 60, 0, 0.64, [0.04, 0.04, 0.04, 0.14], 1),
        ("C", "coefficient", 90.2110, 0, 0.760844, [0.009789] * 3 + [0.109789], 1),
        ("D", "spread", 0, 0, 0.4, [0.1] * 4, 1),
        ("D", "coefficient", 0, 0, 0.4, [0.1] * 4, 1),
    ],
)
def test_worked_values(case, form, pd, wpd, pc, pm, size):
    rates = rates_of(Adaptive(form, max_tournament_size=8), CASES[case])
    np.testing.assert_allclose([rates.pd, rates.wpd], [pd, wpd], atol=1e-4)
    np.testing.assert_allclose([rates.crossover_rate, *rates.mutation_rates], [pc, *pm], atol=1e-6)
    assert rates.tournament_size == size


def test_every_constant_can_be_set():
    adaptive = Adaptive("coefficient", 0.1, 0.5, 0.6, 20, full_pd=0.8, full_wpd=0.6)
    rates = rates_of(adaptive, CASES["A"])
    np.testing.assert_allclose([rates.pd, rates.wpd], [25, 62.3393 / 2], atol=1e-4)
    assert rates.crossover_rate == pytest.approx(0.2)
    np.testing.assert_allclose(rates.mutation_rates, [0.225, 0.325, 0.425, 0.525], atol=1e-6)
    assert rates.tournament_size == 7


def test_the_largest_tournament_is_a_sixth_of_the_population():
    corners = population(np.zeros(60), np.tile([[0.0, 0], [10, 10]], (30, 1)))
    assert rates_of(Adaptive(), corners).tournament_size == 10


def test_a_child_is_either_a_crossover_or_a_mutant_at_its_parents_rate():
    def marked(key, space, first, second):
        return jnp.full_like(first, 0)

    adaptive, members = Adaptive(max_tournament_size=8, crossover=marked), CASES["A"]
    rates = rates_of(adaptive, members)
    children = jax.jit(lambda: adaptive(KEY, SPACE, members, rates, 200_000))()
    genomes, parents = np.asarray(children.genomes), np.asarray(children.parent)
    crossed = (genomes == 0).all(axis=1)
    assert not (genomes[~crossed] == 0).any()
    assert_share(crossed, 0.538564)
    assert_frequencies(parents, np.array([37, 19, 7, 1]) / 64)  # tournaments of 3
    for parent, rate in enumerate(rates.mutation_rates.tolist()):
        assert_share(genomes[~crossed & (parents == parent)] != SQUARE[parent], rate)


def test_the_operators_own_rates_are_ignored():
    def children(rate):
        adaptive = Adaptive(crossover=crossover.Blend(rate), mutation=mutation.Gaussian(rate=rate))
        return adaptive(KEY, SPACE, CASES["A"], rates_of(adaptive, CASES["A"]), 50).genomes

    np.testing.assert_array_equal(children(0), children(1))
