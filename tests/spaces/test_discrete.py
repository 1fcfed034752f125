import collections
import enum
import itertools

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from scipy import stats

import jaxga
from jaxga import GA, Breed, Choice, Integer, Permutation, Real, crossover, mutation, presets
from jaxga.base import masks, random
from jaxga.spaces import as_space
from tests.support import KEY, assert_distribution, assert_frequencies, assert_share

ORDER = list(range(5))


def children_of(operator, space, *parents):
    genomes = [jnp.repeat(space.encode(parent), 20_000, axis=0) for parent in parents]
    return np.asarray(jax.jit(lambda: operator(KEY, space, *genomes))())


def assert_equally_likely(children, outcomes):
    """Check against a list in which an outcome stands once for each way it can come about."""
    ways = collections.Counter(map(tuple, outcomes))
    number = {outcome: index for index, outcome in enumerate(ways)}
    chances = np.array(list(ways.values())) / len(outcomes)
    assert_frequencies([number[tuple(child)] for child in children], chances)


def test_integers_are_uniform_with_both_ends_even_over_a_huge_range():
    genes = np.asarray(Integer([-1, 0], [2, 10**9]).sample(KEY, 100_000))
    assert_frequencies(genes[:, 0] + 1, np.full(4, 0.25))
    assert_distribution(genes[:, 1], stats.uniform(0, 1e9).cdf)
    assert_share(genes[:, 1] % 2, 0.5)


def test_bounded_integers_match_whole_number_arithmetic():
    limit, words = 1_999_999_999, random.words(KEY, (500, 2)).tolist()
    expected = [((upper << 32) + lower) * limit >> 64 for upper, lower in words]
    assert random.integers(KEY, (500,), jnp.int32(limit)).tolist() == expected


def test_creep_takes_log_uniform_steps_and_none_out_of_bounds():
    steps = np.diff(np.log(np.arange(1, 6))) / np.log(5) / 2  # of length 1 to 4, each way
    stay = steps[1:].sum() + steps[3]
    assert_frequencies(
        children_of(mutation.Creep(1), Integer(0, 4), 1), [steps[0], stay, *steps[:3]]
    )


def test_a_flipped_choice_becomes_another_option():
    assert_frequencies(
        children_of(mutation.Flip(0.6), Choice(list("abcd")), "b"), [0.2, 0.4, 0.2, 0.2]
    )


def test_permutations_are_sampled_uniformly():
    assert_equally_likely(
        np.asarray(Permutation(4).sample(KEY, 20_000)), list(itertools.permutations(range(4)))
    )


def inverted(a, b):
    a, b = sorted((a, b))
    return ORDER[:a] + ORDER[a : b + 1][::-1] + ORDER[b + 1 :]


def swapped(a, b):
    return [{a: b, b: a}.get(gene, gene) for gene in ORDER]


def inserted(a, b):
    rest = [gene for gene in ORDER if gene != a]
    return [*rest[:b], a, *rest[b:]]


@pytest.mark.parametrize(
    ("kind", "move"),
    [(mutation.Inversion, inverted), (mutation.Swap, swapped), (mutation.Insertion, inserted)],
)
def test_a_move_takes_every_pair_of_places_equally_often(kind, move):
    outcomes = [move(*pair) for pair in itertools.permutations(range(5), 2)]
    assert_equally_likely(children_of(kind(), Permutation(5), ORDER), outcomes)


def test_the_number_of_moves_averages_the_rate_times_the_length():
    children = children_of(mutation.Swap(2.25 / 5), Permutation(5), ORDER)
    inversions = np.triu(children[:, :, None] > children[:, None]).sum(axis=(1, 2))
    assert_share(inversions % 2, 0.25)  # two swaps or three


def test_order_crossover_is_davis_s():
    first, second, outcomes = [3, 0, 4, 1, 2], [1, 3, 2, 0, 4], []
    for start, stop in itertools.permutations(range(5), 2):
        child = {i % 5: first[i % 5] for i in range(start, start + (stop - start) % 5)}
        rest = [gene for gene in second[stop:] + second[:stop] if gene not in child.values()]
        child |= {(stop + offset) % 5: gene for offset, gene in enumerate(rest)}
        outcomes.append([child[place] for place in range(5)])
    assert_equally_likely(children_of(crossover.Order(1), Permutation(5), first, second), outcomes)


def test_a_tour_crossed_with_its_own_rotation_stays_the_same():
    children = children_of(crossover.Order(1), Permutation(5, cyclic=True), ORDER, [2, 3, 4, 0, 1])
    assert np.all(children == ORDER)


def test_masked_genes_take_the_second_parents_order():
    space, mask = Permutation(5), masks.pack(jnp.array([[1, 0, 1, 1, 0]]) == 1)
    assert space.mix(mask, space.encode(ORDER), space.encode([3, 4, 0, 1, 2])).tolist() == [
        [3, 1, 0, 2, 4]
    ]


def test_rotations_and_reversals_of_a_tour_are_clones():
    space = Permutation(5, cyclic=True)
    tours = space.encode([ORDER, [3, 4, 0, 1, 2], [1, 0, 4, 3, 2], [0, 2, 4, 1, 3]])
    assert space.distance(tours[0], tours).tolist() == [0, 0, 0, 5]
    assert (space.digest(tours) == space.digest(tours)[0]).tolist() == [True, True, True, False]
    assert space.spread(tours[:3], jnp.full(3, 1 / 3)) == 0


def test_a_child_is_crossed_in_all_its_parts_or_in_none():
    space = as_space([Real(0, 1), Real(0, 1)])
    first, second = (space.encode([[x, x]] * 5000) for x in (0.4, 0.6))
    a, b = (np.asarray(part != 0.4) for part in crossover.Blend(0.3)(KEY, space, first, second))
    np.testing.assert_array_equal(a, b)
    assert_share(a, 0.3)


@pytest.mark.slow
def test_after_1000_generations_genes_keep_their_type_and_have_not_drifted():
    space = {
        "bit": jaxga.Bits(1),
        "count": Integer(1, 5),
        "pick": Choice([2, 30, -7]),
        "order": Permutation(3),
    }
    ga = GA(space, 4, 4, Breed(crossover=crossover.Natural(), mutation=mutation.Natural()))
    last = jaxga.minimize(lambda s: 0, ga, runs=600, generations=1000).population
    assert [last[name].dtype.kind for name in space] == ["b", "i", "i", "i"]
    assert np.all(np.sort(last["order"]) == [0, 1, 2])
    assert_share(last["bit"][:, 0], 1 / 2)
    assert_frequencies(last["count"][:, 0] - 1, np.full(5, 1 / 5))
    assert_frequencies(np.searchsorted([-7, 2, 30], last["pick"][:, 0]), np.full(3, 1 / 3))
    assert_frequencies(last["order"][:, 0, 0], np.full(3, 1 / 3))


@pytest.mark.slow
def test_spaces_with_one_solution_work_and_end():
    space = [Integer(3, 3), Choice([0.1]), Permutation(1), Permutation(2, cyclic=True)]
    result = jaxga.minimize(lambda s: s[0] * s[1], space, generations=3)
    assert result.solution[:2] == [3, 0.1]
    assert np.isfinite(result.history.diversity).all()


def test_a_users_operator_cannot_make_an_invalid_solution():
    def wild(key, space, genomes):
        return jax.tree.map(lambda genes: genes * 0.5 + 2.9, genomes)

    ga = GA((Integer(0, 3), Permutation(6)), 5, variation=Breed(mutation=wild))
    (counts, orders), _ = ga.ask(ga.init(KEY, lambda s: s[0]))
    assert counts.tolist() == [3] * 4
    assert np.all(np.sort(orders) == np.arange(6))


def test_options_of_any_type_are_found_again():
    options = [None, True, 1, "1", (64, 64), [8], 0.1, np.tanh, {"a": 1}]
    space = Choice(options)
    assert space.encode(options).ravel().tolist() == list(range(9))
    assert all(
        a is b for a, b in zip(space.decode_on_host(space.encode(options)), options, strict=True)
    )
    assert Choice([0.1, 0.3]).encode(np.float32([0.3, 0.1])).tolist() == [[1], [0]]
    assert Choice(range(3)) == Choice(np.arange(3)) != Choice([0.0, 1.0, 2.0])


def test_like_takes_bounds_for_each_leaf():
    space = Real.like({"a": 0.0, "b": np.zeros((2, 2))}, {"a": -9, "b": [0, 1]}, 2)
    assert space.limits[0].tolist() == [-9, 0, 1, 0, 1]


def test_options_that_do_not_compare_and_enums_stay_themselves():
    level = enum.IntEnum("level", "LOW HIGH")
    for options in ([{"w": np.ones(2)}, {"w": np.zeros(2)}], [("a", [1, 2]), ("b", [3])], [*level]):
        space = Choice(options)
        assert (
            space.decode_on_host(space.encode(space.decode_on_host(np.array([[1]]))))[0]
            is options[1]
        )
    assert Choice([{"w": np.ones(2)}]) != Choice([{"w": np.ones(2)}])


def test_solutions_on_the_host_are_safe_to_compute_with():
    counts, picks = Integer(0, 10**5, 2), Choice([0, 0.5, 1], 2)
    assert np.sum(counts.decode_on_host(counts.encode([10**5] * 2)) ** 2) == 2 * 10**10
    assert picks.decode_on_host(picks.encode([0.5, 1])).dtype == float


@pytest.mark.parametrize("space", [[Real(0, 9, 2)] * 2, Real.like([np.zeros(2)] * 2, 0, 9)])
def test_one_solution_of_a_list_space_is_not_taken_for_a_list_of_solutions(space):
    space, solution = as_space(space), [[1, 2], [3, 4]]
    for given in (solution, [solution]):
        assert [part.tolist() for part in space.decode(space.encode(given))] == [[[1, 2]], [[3, 4]]]


@pytest.mark.parametrize("dtype", [jnp.bfloat16, np.float16, np.float32])
def test_narrow_weights_stay_in_bounds_and_are_let_back_in(dtype):
    with jax.enable_x64(True):
        space = Real.like({"w": np.zeros(2, dtype)}, -0.1, 0.1)
        solutions = space.decode_on_host(jnp.array([[-0.1, 0.1]]))
        assert np.abs(solutions["w"].astype(float)).max() <= 0.1
        np.testing.assert_allclose(space.encode(solutions), [[-0.1, 0.1]], rtol=0.01)
        assert Real(0, 0.1).encode(np.float32(0.1)) == 0.1


MIXED = {"depth": Integer(1, 8), "kind": Choice(["a", "b"])}


@pytest.mark.parametrize(
    ("build", "message"),
    [
        (lambda: Integer(3, 2), "low must not exceed high"),
        (lambda: Integer(0, 2.5), "whole numbers"),
        (lambda: Integer(0, 2**31), "within 1,000,000,000"),
        (lambda: Choice([]), "not be empty"),
        (lambda: Choice("abc"), "a list or a tuple"),
        (lambda: Choice({1, 2}), "a list or a tuple"),
        (lambda: Permutation(0), "at least 1"),
        (lambda: Real.like({}, 0, 1), "at least one array"),
        (lambda: Real.like({"a": np.zeros(2)}, {"b": 0}, 1), "low must be a number, or a pytree"),
        (lambda: GA({"a": Real(0, 1), "b": (0, 1)}), r"space\['b'\]\[0\] must be a space"),
        (lambda: GA({}), "must be a space"),
        (lambda: GA(Permutation(3)).init(0, initial=[0, 1, 1]), "initial: .* not a permutation"),
        (lambda: GA(Permutation(3)).init(0, initial=[1, 2, 3]), "not a permutation of 0 to 2"),
        (lambda: GA(MIXED).init(0, initial={"depth": 9, "kind": "a"}), "outside its bounds"),
        (lambda: GA(MIXED).init(0, initial={"depth": 1.5, "kind": "a"}), "whole numbers"),
        (lambda: GA(MIXED).init(0, initial={"depth": 1, "kind": "c"}), "'c' is not among"),
        (lambda: GA(MIXED).init(0, initial={"depth": 1}), "must have the structure"),
        (lambda: GA(MIXED).init(0, initial={"depth": [1, 2], "kind": "a"}), "as many solutions"),
        (lambda: jaxga.minimize(lambda s: 0, MIXED), "jaxga.External"),
        (lambda: jaxga.minimize(lambda s: 0, Choice([1, 2**70])), "jaxga.External"),
        (lambda: presets.adaptive(MIXED).init(0, lambda s: 0), "jaxga.AskTell"),
    ],
)
def test_bad_input_is_refused(build, message):
    with pytest.raises((TypeError, ValueError), match=message):
        build()
