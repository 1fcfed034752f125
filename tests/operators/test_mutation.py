import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxga import Real
from jaxga.operators.mutation import Gaussian, HeavyTailed, Polynomial, Reset
from tests.support import KEY, assert_distribution, assert_frequencies, assert_share

KINDS = [Reset, Gaussian, Polynomial]


def mutate(mutation, start=2.0):
    genomes, space = jnp.full((10_000, 4), start), Real(0, 10, 4)
    return np.asarray(jax.jit(lambda op, genomes: op(KEY, space, genomes))(mutation, genomes))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("rate", "chance"), [(0, 0), (0.4, 0.4), (None, 0.25)])
def test_each_gene_mutates_independently(kind, rate, chance):
    changed = (mutate(kind(rate=rate)) != 2).sum(axis=1)
    assert_frequencies(changed, stats.binom(4, chance).pmf(range(5)))


def test_reset_draws_from_the_whole_range():
    genes = mutate(Reset(0.05))
    assert_distribution(genes[genes != 2], stats.uniform(0, 10).cdf)


def test_gaussian_noise_is_a_share_of_the_range():
    assert_distribution(mutate(Gaussian(sigma=0.02, rate=1)), stats.norm(2, 0.2).cdf)


def test_polynomial_follows_debs_density_cut_off_at_the_bounds():
    moves = (mutate(Polynomial(eta=3, rate=1)) - 2) / 10
    assert_share(moves > 0, 0.5)
    for side, room in ((-moves[moves < 0], 0.2), (moves[moves > 0], 0.8)):
        assert_distribution(side, lambda d, room=room: (1 - (1 - d) ** 4) / (1 - (1 - room) ** 4))


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("bound", [0.0, 10.0])
def test_genes_on_a_bound_stay_inside_and_can_leave_it(kind, bound):
    genes = mutate(kind(rate=1), bound)
    assert np.all((genes >= 0) & (genes <= 10))
    assert np.mean(genes != bound) > 0.45


def test_a_heavy_tail_gives_strength_k_or_more_to_one_child_in_k():
    genomes, space = jnp.full((20_000, 40), 2.0), Real(0, 10, 40)
    changed = (np.asarray(HeavyTailed(Reset())(KEY, space, genomes)) != 2).sum(axis=1)
    strengths = np.arange(1, 21)
    shares = -np.diff([*1 / strengths, 0])
    chances = stats.binom(40, strengths / 40).pmf(np.arange(24)[:, None]) @ shares
    assert_frequencies(np.minimum(changed, 24), [*chances, 1 - chances.sum()])


def test_polynomial_mutation_closes_in_on_a_bound_beyond_the_digits_of_float32():
    moved = Polynomial(rate=1)(KEY, Real(0, 1), jnp.full((4000, 1), 1e-12))
    assert_distribution(1e12 * moved[moved <= 1e-12], stats.uniform.cdf)
