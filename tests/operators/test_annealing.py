import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.tree_util import Partial

import jaxga
from jaxga import Annealing, Evaluation, Permutation, presets
from jaxga.problems import Salesman
from jaxga.spaces import permutation
from tests.support import KEY, assert_share, population


@pytest.mark.parametrize(
    ("move", "edges"), [(permutation.joining, {2}), (permutation.relocation, {2, 3})]
)
def test_each_move_of_a_tour_is_a_permutation_that_changes_a_few_edges(move, edges):
    space, cases = Permutation(7, cyclic=True), itertools.permutations(range(7), 2)
    one, other, word = np.array([(*pair, w) for pair in cases for w in (0, 1, 2, 2**20 + 1)]).T[
        ..., None
    ]
    tours = jax.jit(move)(jnp.arange(7), one, other, word.astype(np.uint32))
    assert (np.sort(tours) == np.arange(7)).all()
    assert set(jax.jit(space.distance)(tours, jnp.arange(7)).tolist()) - {0} == edges


def test_a_sweep_takes_every_pair_once():
    space, annealing = Permutation(8), Annealing()
    members = population([0.0, 1.0], np.tile(np.arange(8, dtype=np.int32), (2, 1)))
    children = jax.jit(lambda: annealing(KEY, space, members, annealing.init(space, members), 28))()
    ends = {tuple(np.flatnonzero(child != np.arange(8))[[0, -1]]) for child in children.genomes}
    assert ends == set(itertools.combinations(range(8), 2))


def test_a_worse_child_is_taken_with_boltzmanns_chance():
    space, annealing = Permutation(5), Annealing(evaluations=160)  # 16 sweeps, so a heat of 0.3
    members = population([0.0, 9.0], space.sample(KEY, 2))
    memory = annealing.init(space, members).replace(small_loss=jnp.float32(10))

    def value_after(key):
        children = annealing(key, space, members, memory, 1).evaluated(Evaluation(jnp.array([2.0])))
        return annealing.update(space, memory, members, children, members).scores.values[0]

    assert_share(jax.jit(jax.vmap(value_after))(jax.random.split(KEY, 4000)) == 2, np.exp(-2 / 3))


def test_tours_end_near_their_optimum_at_any_scale():
    salesman, space = Salesman.random(30, seed=5), Permutation(30, cyclic=True)

    def lengths(scale):
        objective = Partial(lambda scale, tour: scale * salesman.length(tour), scale)
        return jaxga.minimize(objective, space, runs=8, evaluations=20_000).value / scale

    plain = lengths(1.0)
    assert np.median(plain) < 1.03 * salesman.optimum()
    np.testing.assert_array_equal(lengths(2.0**30), plain)


@pytest.mark.slow
@pytest.mark.parametrize("n", [1, 2, 4, 5])
def test_the_smallest_permutations_are_solved(n):
    def misplaced(order):
        return jnp.where(order[0] == 0, jnp.sum(order != jnp.arange(n)), jnp.nan)

    assert jaxga.minimize(misplaced, presets.default(Permutation(n)), evaluations=2000).value == 0
