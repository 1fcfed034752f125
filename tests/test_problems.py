import jax
import numpy as np
import pytest
from scipy import stats

from jaxga import problems
from tests.support import KEY, assert_distribution


@pytest.mark.parametrize(
    ("function", "x", "value"),
    [
        (problems.sphere, [1, 2, 3], 14),
        (problems.rastrigin, [0.25, -2], 0.0625 + 10 + 4),
        (problems.rastrigin, [1e-4], 1e-8 * (1 + 20 * np.pi**2)),
        (problems.rosenbrock, [1, 1], 0),
        (problems.rosenbrock, [2, 1], 901),
        (problems.steps, [-5.1, 2.9, -0.5], -3),
        (problems.floored_steps, [-5.1, 2.9, -0.5], -5),
        (problems.foxholes, [-32, -32], 0.998004),
        (problems.foxholes, [-16, -32], 1.992031),
        (problems.foxholes, [65, 65], 500),
    ],
)
def test_known_values(function, x, value):
    assert function(x) == pytest.approx(value, rel=1e-5)


def test_the_quartic_has_standard_normal_noise():
    keys = jax.random.split(KEY, 5000)
    values = jax.vmap(lambda key: problems.noisy_quartic(key, [1, 0, 2]))(keys)
    assert_distribution(values, stats.norm(1 + 3 * 16).cdf)
