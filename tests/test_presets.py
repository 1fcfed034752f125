import jax
import jax.numpy as jnp
import numpy as np
import pytest

import jaxga
from jaxga import BinaryCoded, Bits, Choice, Integer, Permutation, Real, presets
from tests.support import KEY, assert_share

ALL = [
    presets.default,
    presets.niching,
    presets.traditional,
    presets.adaptive,
    presets.holland,
    presets.crowding,
    presets.uniqueness,
    presets.random_search,
    presets.hill_climbing,
]


NUMBERS = [Real(0, 1, 3), BinaryCoded(Real(0, 1, 3), 11, True), Integer(0, 9), Choice([1, 5])]
MIXED = [Bits(33), Permutation(4), Permutation(5, cyclic=True), *NUMBERS]


@pytest.mark.parametrize(
    ("preset", "space"),
    [(preset, MIXED) for preset in ALL]
    + [(preset, NUMBERS[:1]) for preset in (presets.default, presets.niching)],
)
def test_every_preset_steps_without_implicit_promotion(preset, space):
    ga = preset(space, population_size=7)

    def first(solution):
        return solution[0][0]

    with jax.enable_x64(True), jax.numpy_dtype_promotion("strict"):
        state = jax.eval_shape(lambda: ga.run(ga.init(0, first), first, 2)[0])
    assert len(state.population) == 7


@pytest.mark.parametrize(("n", "size"), [(1, 2), (3, 100), (31, 25), (33, 7)])
@pytest.mark.slow
def test_onemax_at_odd_sizes(n, size):
    result = jaxga.maximize(
        jnp.sum, presets.default(Bits(n), population_size=size), generations=400
    )
    assert (result.solution.dtype, result.solution.tolist()) == (bool, [True] * n)


@pytest.mark.slow
def test_bits_do_not_drift_under_a_constant_objective():
    ga = presets.adaptive(Bits(33), population_size=12)
    result = jaxga.minimize(lambda bits: 1, ga, runs=200, generations=1000)
    assert_share(result.population[:, -1], 0.5)


def test_hill_climbing_flips_one_bit_of_the_best_and_keeps_it_if_no_worse():
    ga, rng = presets.hill_climbing(Bits(40), population_size=5), np.random.default_rng(0)
    first, state = ga.ask(ga.init(KEY))
    state, _ = ga.tell(state, [3, 1, 0, 2, 4])
    best, value = np.asarray(first[2]), 0
    for change in rng.integers(-1, 2, 30):
        (child,), state = ga.ask(state)
        assert np.sum(child != best) == 1
        state, _ = ga.tell(state, [value + change])
        best, value = (child, value + change) if change <= 0 else (best, value)


def test_random_search_ignores_what_it_has_seen():
    result = jaxga.minimize(jnp.sum, presets.random_search(Bits(40)), evaluations=20_000)
    assert result.online == pytest.approx(20, abs=0.1)
