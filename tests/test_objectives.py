import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.tree_util import Partial
from scipy import stats

import jaxga
from jaxga import GA, Moving, Noisy, Real, presets
from jaxga.problems import sphere
from tests.support import KEY, assert_distribution, assert_same_bits

SPACE = Real(-5, 5, 2)
SMALL = presets.traditional(SPACE, population_size=10, mutation_rate=0.3)


def noisy_sphere(key, x):
    return sphere(x) + jax.random.normal(key)


def test_every_evaluation_gets_a_fresh_key():
    ga, noise = GA(SPACE, 50, 50), Noisy(lambda key, x: jax.random.uniform(key))
    states = [ga.init(KEY, noise)]
    for _ in range(5):
        states.append(ga.step(states[-1], noise)[0])
    values = np.concatenate([state.population.values for state in states])
    assert len(set(values)) == 300
    assert_distribution(values, stats.uniform.cdf)


def test_the_answer_to_a_noisy_objective_is_not_the_luckiest_draw():
    careful, lucky = (
        jaxga.minimize(Noisy(noisy_sphere, count), SMALL, runs=60, evaluations=505)
        for count in (64, 0)
    )
    truth, lucky_truth = (np.sum(result.solution**2, axis=1) for result in (careful, lucky))
    assert abs(np.mean(careful.value - truth)) < 0.2
    assert np.mean(lucky.value - lucky_truth) < -2
    assert truth.mean() < lucky_truth.mean()
    # The finalists are outside the budget and the state.
    assert np.all(careful.evaluations == 505)
    assert_same_bits(dict(careful.history), dict(lucky.history))
    np.testing.assert_array_equal(lucky.value, lucky.history.best[:, -1])


def drifting(epoch, x):
    return 100 * epoch + sphere(x)


@pytest.mark.parametrize("every", [1, 4, 9, 10, 25, 1000])
def test_a_moving_objective_has_the_population_evaluated_again_inside_the_budget(every):
    result = jaxga.minimize(Moving(drifting, every), SMALL, evaluations=300)
    history = result.history
    epochs = np.maximum(history.generation - 1, 0) * 9 // every
    changes = np.cumsum(np.diff(epochs, prepend=0) > 0)
    np.testing.assert_array_equal(history.best // 100, epochs)
    np.testing.assert_array_equal(history.evaluations, 10 + 9 * history.generation + 10 * changes)
    assert 300 - 19 < result.evaluations == history.evaluations[-1] <= 300
    assert np.all(result.values // 100 == epochs[-1])
    assert result.value == pytest.approx(float(drifting(epochs[-1], result.solution)))


def test_a_moving_objective_works_under_vmap_with_the_adaptive_ga_and_after_tell():
    ga = presets.adaptive(SPACE, population_size=10)

    def last_best(every):
        solutions, state = ga.ask(ga.init(KEY))
        state, _ = ga.tell(state, jax.vmap(Partial(drifting, 0))(solutions))
        return ga.run(state, Moving(drifting, every), 11)[1]["best"][-1]

    assert (jax.vmap(last_best)(jnp.array([9, 30])) // 100).tolist() == [10, 3]


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Noisy(3), "a key and a solution"),
        (lambda: Noisy(noisy_sphere, -1), "reevaluations"),
        (lambda: Moving(drifting, 0), "every must be a whole number, at least 1"),
        (lambda: Moving(Noisy(noisy_sphere)), "an epoch and a solution"),
    ],
)
def test_bad_settings_are_refused(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build()
