import jax
import numpy as np
import pytest
from scipy import stats

from jaxga.base import random, sparse
from tests.support import (
    KEY,
    assert_distribution,
    assert_frequencies,
    assert_same_bits,
    assert_share,
)

EXTREMES = np.array([0, 2**32 - 1], np.uint32)


@pytest.mark.parametrize("seed", [0, 1, 2**31 - 1])
def test_the_generator_is_jax_s_own_bit_for_bit(seed):
    key = jax.random.fold_in(jax.random.key(seed), 3)
    assert_same_bits(random.words(key, (7, 33)), jax.random.bits(key, (7, 33)))
    assert_same_bits(random.split(key, 5), jax.random.split(key, 5))
    assert_same_bits(random.fold_in(key, 9), jax.random.fold_in(key, 9))


@pytest.mark.parametrize("form", [int, float, np.int64, jax.numpy.int32, jax.random.PRNGKey])
def test_every_form_of_a_seed_gives_the_same_key(form):
    assert_same_bits(random.as_key(form(7)), jax.random.key(7))


def test_a_traced_seed_gives_the_same_key():
    assert_same_bits(jax.jit(random.as_key)(7), jax.random.key(7))


def test_large_seeds_stay_distinct():
    assert random.as_key(2**32 + 1) != random.as_key(1)


def test_keys_of_another_generator_are_converted():
    first, second = (random.as_key(jax.random.key(seed, impl="rbg")) for seed in (0, 1))
    assert first.dtype == KEY.dtype
    assert first != second


@pytest.mark.parametrize("key", [-1, 1.5, "0", None, 2**64, jax.random.split(KEY, 3)])
def test_bad_keys_are_refused(key):
    with pytest.raises((TypeError, ValueError), match="key must"):
        random.as_key(key)


def test_draws_follow_their_distributions():
    words = random.words(KEY, (200_000,))
    assert_distribution(random.uniform(words), stats.uniform.cdf)
    assert_distribution(random.normal(words), stats.norm.cdf)
    assert_frequencies(random.below(words, 7), np.full(7, 1 / 7))
    assert_share(random.chance(words, 0.003), 0.003)


def test_extreme_words_stay_in_range():
    assert not random.chance(EXTREMES, 0).any()
    assert random.chance(EXTREMES, 1).all()
    assert 0 < random.uniform(EXTREMES)[0] < random.uniform(EXTREMES)[1] < 1
    assert np.isfinite(random.normal(EXTREMES)).all()


def test_hits_take_a_rate_for_each_row_and_carry_uniform_words():
    rates = np.array([0, 0.01, 0.5, 1])
    hit, words = sparse.hits(KEY, (4, 50_000), rates)
    for row, rate in zip(hit, rates, strict=True):
        assert_share(row, rate)
    assert_distribution(random.uniform(words[1][hit[1]]), stats.uniform.cdf)


def test_normals_are_normal_and_the_two_of_a_word_are_independent():
    first, second = np.asarray(random.normals(jax.random.key(0), (2, 50_000)))
    assert_distribution([first, second], stats.norm.cdf)
    assert_distribution(first**2 + second**2, stats.chi2(2).cdf)
    assert_distribution((first + second) / np.sqrt(2), stats.norm.cdf)
    assert random.normals(jax.random.key(0), (3, 3)).shape == (3, 3)
