import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxga.base import tracing


def scanning(c):
    steps = np.full(3, c)
    return lambda x: jax.lax.scan(lambda total, _: (total + x @ steps, None), 0.0, length=2)[0]


def jitting(c):
    weights = jnp.full(3, c)
    return jax.jit(lambda x: x @ weights)


def keyed(c):
    key = jax.random.key(int(c * 2**20))
    return lambda x: x.sum() + jax.random.normal(key)


@pytest.mark.parametrize(
    "build",
    [
        lambda c: lambda x: x.sum() * c,
        lambda c: lambda x: c,
        lambda c: lambda x: x @ np.array([0, c, 0]),
        lambda c: lambda x: x @ jnp.array([0, c, 0]),
        scanning,
        jitting,
        keyed,
    ],
)
def test_code_and_data_together_follow_every_constant(build):
    def read(c):
        code, data = tracing.trace(build(c), np.ones(3, np.float32))
        np.testing.assert_allclose(code(data, jnp.arange(3.0)), build(c)(jnp.arange(3.0)), 1e-6)
        return code, tracing.digest_of(data)

    assert read(1.0) == read(1.0) != read(1.0 + 2**-20)


@pytest.mark.parametrize(
    "build",
    [
        lambda c: lambda x: jnp.sum((x - c) ** 2) / c,
        lambda c: lambda x: jnp.where(x > 0, x, c).argmax() - int(c),
        lambda c: lambda x: jax.nn.softplus(x @ np.full(3, c)),
        lambda c: lambda x: jnp.searchsorted(jnp.arange(3) * c, x) + jnp.einsum("i,i", x, x),
        lambda c: jax.checkpoint(lambda x: jnp.sort(x).at[x.argmax()].add(x[0])),
        keyed,
        scanning,
    ],
)
def test_other_data_leave_the_code_equal(build):
    first, second = (tracing.trace(build(c), np.ones(3, np.float32))[0] for c in (2.0, 3.0))
    assert first == second


@pytest.mark.parametrize(
    "build",
    [
        lambda c: lambda x: x**c,
        lambda c: lambda x: x.astype(int) % int(c),
        lambda c: lambda x: x[: int(c)],
        lambda c: lambda x: jax.lax.scan(lambda total, _: (total * c, None), x, length=2)[0],
        lambda c: lambda x: jax.pure_callback(np.sin, x, x),
    ],
)
def test_what_shapes_the_code_or_cannot_be_compared_makes_it_differ(build):
    first, second = (tracing.trace(build(c), np.ones(3, np.float32))[0] for c in (2.0, 3.0))
    assert first != second
