import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxga import Real
from jaxga.operators.crossover import SBX, Blend, OnePoint, TwoPoint, Uniform
from tests.support import KEY, assert_distribution, assert_frequencies, assert_share

COUNT = 20_000


def cross(crossover, genes, first=0.0, second=1.0, bounds=(0, 1)):
    parents = (jnp.full((COUNT, genes), parent) for parent in (first, second))
    space = Real(*bounds, genes)
    return np.asarray(jax.jit(lambda op, a, b: op(KEY, space, a, b))(crossover, *parents))


@pytest.mark.parametrize("kind", [Uniform, OnePoint, TwoPoint, Blend, SBX])
@pytest.mark.parametrize("rate", [0, 0.3, 1])
def test_rate_is_the_chance_for_each_child(kind, rate):
    assert_share((cross(kind(rate), 40, 0.25, 0.75) != 0.25).any(axis=1), rate)


@pytest.mark.parametrize("genes", [1, 31, 32, 33, 70])
def test_uniform_takes_each_gene_from_either_parent_independently(genes):
    children = cross(Uniform(1), genes).astype(int)
    assert_share(children[:, -1], 0.5)
    assert np.abs(children.mean(axis=0) - 0.5).max() < 0.02
    assert np.abs(np.corrcoef(children.T) - np.eye(genes)).max() < 0.04


@pytest.mark.parametrize("genes", [2, 32, 33, 70])
def test_one_point_cuts_uniformly_between_genes(genes):
    children = cross(OnePoint(1), genes)
    assert np.all(np.diff(children) >= 0)
    assert_frequencies(children.argmax(axis=1), [0] + [1 / (genes - 1)] * (genes - 1))


@pytest.mark.parametrize("genes", [2, 5, 33])
def test_two_point_takes_each_pair_of_cuts_equally_often(genes):
    pairs = list(itertools.combinations(range(1, genes + 1), 2))
    number = {(0,) * a + (1,) * (b - a) + (0,) * (genes - b): i for i, (a, b) in enumerate(pairs)}
    seen = [number[tuple(child)] for child in cross(TwoPoint(1), genes)]
    assert_frequencies(seen, np.full(len(pairs), 1 / len(pairs)))


def test_blend_is_uniform_on_the_widened_interval():
    assert_distribution(cross(Blend(1, alpha=0.5), 2, 2.0, 4.0, (0, 10)), stats.uniform(1, 4).cdf)


@pytest.mark.parametrize(("upward", "room"), [(False, 1.5), (True, 3.5)])
def test_sbx_follows_debs_spread_factor_cut_off_at_the_bounds(upward, room):
    def unbounded(beta):
        return np.where(beta <= 1, beta**3 / 2, 1 - 1 / (2 * beta**3))

    children = cross(SBX(1, eta=2), 2, 1.0, 5.0, (0, 10))
    assert_share(children != 1, 0.5)
    offsets = (children[children != 1] - 3) / 2
    assert_share(offsets > 0, 0.5)
    betas = np.abs(offsets[(offsets > 0) == upward])
    assert_distribution(betas, lambda beta: unbounded(beta) / unbounded(room))


@pytest.mark.parametrize("kind", [Uniform, OnePoint, TwoPoint, Blend, SBX])
@pytest.mark.parametrize("parent", [0.0, 0.5, 1.0])
def test_equal_parents_breed_true(kind, parent):
    assert np.all(cross(kind(1), 1, parent, parent) == parent)
