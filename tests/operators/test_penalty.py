import jax.numpy as jnp
import numpy as np
import pytest

from jaxga import Scores
from jaxga.operators import penalty

PLACES = np.linspace(0, 1, 21)


def ranked(values, violations):
    return np.argsort(penalty.order(Scores(values, violations)), kind="stable")


@pytest.mark.parametrize(("unit", "other_unit"), [(1, 1), (1e9, 1e-9), (1e-20, 1e25)])
def test_the_best_lies_just_outside_a_constraint_in_any_units(unit, other_unit):
    # -x / 0.6 + 4.5 x**2 / (0.9**2 - 0.2**2) is least at 0.143.
    assert PLACES[ranked(-unit * PLACES, other_unit * PLACES)[0]] == pytest.approx(0.15)


def test_a_constraint_in_large_units_hides_no_other():
    violations = np.where(PLACES > 0.8, 1e6, PLACES)
    assert PLACES[ranked(-PLACES, violations)[0]] <= 0.1


@pytest.mark.parametrize(
    ("values", "violations"),
    [(PLACES, 0 * PLACES), (0 * PLACES, PLACES), (np.where(PLACES < 0.5, -PLACES, np.inf), PLACES)],
    ids=["all feasible", "level values", "values unknown where infeasible"],
)
def test_without_two_spreads_the_feasible_come_first(values, violations):
    scores = Scores(values, violations)
    np.testing.assert_array_equal(penalty.order(scores), scores.order)


def test_a_failure_is_last():
    assert ranked(jnp.asarray(-PLACES).at[3].set(jnp.nan), PLACES)[-1] == 3
