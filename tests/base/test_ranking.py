import jax
import numpy as np
import pytest

from jaxga.base import ranking


@pytest.mark.parametrize("size", [1, 2, 7, 512, 513])
@pytest.mark.parametrize("distinct", [1, 5, 2**31])
def test_ranks_match_numpy(size, distinct):
    keys = np.random.default_rng(size).integers(distinct, size=size).astype(np.int32) - 2
    below, ties, ranked = jax.jit(ranking.ranks)(keys)
    np.testing.assert_array_equal(below, (keys[:, None] < keys).sum(axis=0))
    np.testing.assert_array_equal(ties, (keys[:, None] == keys).sum(axis=0))
    np.testing.assert_array_equal(ranked, np.argsort(keys, kind="stable"))


@pytest.mark.parametrize("count", range(7))
def test_smallest_prefers_the_earlier_of_equal_keys(count):
    keys = np.array([3, 1, 3, 1, 2, 3], np.int32)
    expected = np.argsort(keys, kind="stable")[:count]
    assert sorted(ranking.smallest(keys, count).tolist()) == sorted(expected)
