import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxga.base.totals import Count, Mean


def test_a_count_is_exact_past_32_bits():
    count = Count.zero()
    for _ in range(5):
        count = count.add(2**31 - 1)
    assert int(count) == 5 * (2**31 - 1)
    assert count.approximate() == pytest.approx(5 * 2**31)


def test_a_mean_keeps_moving_after_float32_would_stall():
    seen, more = 2**27, 2**20

    def include(index, mean):
        return mean.include(2.0, 1 / (seen + 1.0 + index))

    mean = jax.lax.fori_loop(0, more, include, Mean(jnp.ones(()), jnp.zeros(())))
    assert mean.value == pytest.approx((seen + 2 * more) / (seen + more), rel=1e-6)


def test_a_mean_survives_extreme_values():
    assert Mean.zeros().include(3e38, 1.0).include(-3e38, 0.5).value == 0
    assert Mean.zeros().include(jnp.inf, 1.0).include(1.0, 0.5).value == jnp.inf
    assert Mean.zeros().include(-3e38, 1.0).include(3e38, 0.75).value == pytest.approx(1.5e38)


def test_stacked_counts_add_up_exactly():
    words = np.random.default_rng(0).integers([2**32, 99], size=(50, 2)).astype(np.uint32)
    assert int(Count(jnp.asarray(words)).total()) == Count(words).exact().sum()
