import jax
import jax.numpy as jnp
import numpy as np
import pytest

from jaxga import Real
from jaxga.objectives import as_task
from jaxga.running.compiled.fingerprint import fingerprint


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
def test_the_fingerprint_follows_every_constant(build):
    first, same, other = (
        fingerprint(as_task(build(c)), Real(0, 1, 3)) for c in (1.0, 1.0, 1.0 + 2**-20)
    )
    assert first == same != other
