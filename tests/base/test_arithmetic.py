import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy.spatial.distance import cdist

from jaxga.base import arithmetic

ROWS = np.random.default_rng(0).normal(size=(9, 5)).astype(np.float32)


@pytest.fixture(params=["cpu", "default"])
def platform(request, monkeypatch):
    """Run the branch for the CPU, then the one that accelerators take."""

    def choose(*arguments, **branches):
        return branches[request.param](*arguments)

    monkeypatch.setattr(jax.lax, "platform_dependent", choose)


@pytest.mark.usefixtures("platform")
def test_sum_over_rows():
    total = arithmetic.sum_over_rows(jnp.multiply, jnp.asarray(ROWS), jnp.asarray(ROWS[:, 0]))
    np.testing.assert_allclose(total, ROWS[:, 0] @ ROWS, rtol=1e-5)


@pytest.mark.usefixtures("platform")
def test_running_minimum():
    np.testing.assert_array_equal(
        arithmetic.running_minimum(jnp.asarray(ROWS[:, 1])), np.minimum.accumulate(ROWS[:, 1])
    )


@pytest.mark.parametrize("width", [3, 200])
def test_elementwise_broadcasts(width):
    rows, columns = jnp.arange(4.0)[:, None], jnp.arange(float(width))
    result = arithmetic.elementwise(lambda a, b, c: a * b + c, rows, columns, jnp.float32(1))
    np.testing.assert_array_equal(result, rows * columns + 1)


@pytest.mark.usefixtures("platform")
@pytest.mark.parametrize("count", [1, 9])
def test_distances_between_all_pairs_are_scipys(count):
    unit = np.arange(1, 6, dtype=np.float32)
    found = jax.jit(lambda a, b: arithmetic.distances(a[:, None], b, unit))(ROWS[:count], ROWS)
    np.testing.assert_allclose(found, cdist(ROWS[:count] / unit, ROWS / unit), rtol=1e-5)
