import jax
import jax.numpy as jnp
import pytest

import jaxga
from jaxga import Bits, presets
from jaxga.engine.sharing import share_structure
from tests.support import assert_same_result

SPACE = Bits(40)
STEADY = {
    "climbing": presets.hill_climbing(SPACE),
    "crowding": presets.crowding(SPACE, lower_bound=0),
    "near": presets.uniqueness(SPACE, distance=2, lower_bound=-9),
    "far": presets.uniqueness(SPACE, distance=20, lower_bound=0),
}


def test_gas_with_the_same_kind_of_state_get_one_structure():
    adaptive = presets.adaptive(SPACE, population_size=50).replace(offspring=1)
    shared = share_structure(STEADY | {"adaptive": adaptive})
    assert len({jax.tree.structure(shared[name]) for name in STEADY}) == 1
    assert shared["adaptive"] == adaptive


@pytest.mark.slow
def test_sharing_a_program_changes_no_result():
    study = jaxga.compare(jnp.sum, STEADY, runs=2, generations=200)
    assert study["far"].unrepaired.all()
    for name, ga in STEADY.items():
        assert_same_result(study[name], jaxga.minimize(jnp.sum, ga, runs=2, generations=200))


def test_a_users_survival_may_give_any_integers():
    def parents_stay(key, space, parents, children):
        return jnp.arange(len(parents), dtype=jnp.int16)

    ga = share_structure(STEADY | {"own": STEADY["near"].replace(survival=parents_stay)})["own"]
    state, _ = jax.eval_shape(lambda: ga.step(ga.init(0, jnp.sum), jnp.sum))
    assert len(state.population) == 50
