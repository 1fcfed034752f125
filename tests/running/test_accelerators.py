import jax
import jax.numpy as jnp
import numpy as np

import jaxga
from jaxga.base import devices
from tests.support import assert_same_result

GA = jaxga.presets.traditional(jaxga.Bits(40), population_size=10)


def test_queued_generations_give_what_one_loop_gives(monkeypatch):
    monkeypatch.setattr(devices, "accelerated", lambda: True)
    for generations in (37, 1100):
        options = {"runs": 2, "generations": generations, "fused": False}
        in_one_loop = jaxga.minimize(jnp.sum, GA, target=-1, **options)
        assert_same_result(jaxga.minimize(jnp.sum, GA, **options), in_one_loop)


def test_a_population_stays_on_the_device_until_it_is_read(monkeypatch):
    def on_the_device(result):
        return isinstance(result.candidates._groups[1][0], jax.Array)

    monkeypatch.setattr(devices, "accelerated", lambda: True)
    result = jaxga.minimize(jnp.sum, GA, runs=2, generations=3, fused=False)
    assert "population" not in repr(result.best_run)
    assert on_the_device(result)
    np.testing.assert_array_equal(result[1].population.sum(axis=1), result.values[1])
    assert not on_the_device(result)
