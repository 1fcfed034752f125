import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

from jaxga.base import masks, random, sparse
from tests.support import KEY, assert_distribution, assert_frequencies, assert_share

RATES = [0, 0.002, 0.03, 0.1, 0.11, 1]  # on both sides of the change from jumps to a draw for each


def hit_genes(key, rate):
    return sparse.hits(key, (33, 35), rate)[0].ravel()


def flipped_bits(key, rate):
    return masks.unpack(sparse.flip_bits(key, jnp.zeros((33, 35), jnp.uint32), rate), 1120).ravel()


@pytest.mark.parametrize("draw", [hit_genes, flipped_bits])
def test_every_gene_is_hit_independently_at_any_rate(draw):
    over_rates = jax.vmap(jax.vmap(draw, (0, None)), (None, 0))
    drawn = np.asarray(jax.jit(over_rates)(jax.random.split(KEY, 60), jnp.array(RATES)))
    for rate, hit in zip(RATES, drawn, strict=True):
        assert_share(hit, rate)
        assert_share(hit[:, -64:], rate)
        assert_share(hit[:, :-1:2] & hit[:, 1::2], rate**2)
    places = drawn[3].nonzero()[1]
    assert_frequencies(places, np.full(drawn.shape[-1], 1 / drawn.shape[-1]))
    np.testing.assert_array_equal(jax.jit(draw)(jax.random.split(KEY, 60)[0], 0.03), drawn[2, 0])


def test_a_hit_comes_with_a_uniform_word():
    hit, words = sparse.hits(KEY, (500, 400), 0.05)
    assert_distribution(np.asarray(random.uniform(words))[np.asarray(hit)], stats.uniform.cdf)
