"""Random programs, which try the compiler's choices of storage, copies, barriers and memory."""

import dataclasses

import jax.numpy as jnp
import numpy as np
import pytest
from jax import lax

from jaxga.kernel import MODELS
from tests.kernel.emulator import Emulator, Sanitizer
from tests.kernel.support import check

pytestmark = pytest.mark.kernel

SIDE = 12
CRAMPED = dataclasses.replace(MODELS["T4"], shared_bytes=4 * 4 * SIDE**2)


def scrambled(x):
    for _ in range(6):
        x = (x ^ (x >> 3)) * 40_503 + 1
    return x


MOVES = [
    lambda a, b: a + b,
    lambda a, b: scrambled(a),
    lambda a, b: jnp.where(a > b, a, b.T),
    lambda a, b: a[::-1],
    lambda a, b: a,
    lambda a, b: jnp.roll(a, 1, axis=1) ^ b,
    lambda a, b: a - b.max(axis=0),
    lambda a, b: a * b[3, 4] + b.sum(),
    lambda a, b: a[b[0] % SIDE],
    lambda a, b: a.at[b[0, 0] % SIDE].set(b[1]),
    lambda a, b: a.at[b[2] % SIDE].add(b),
    lambda a, b: a.at[b[2] % SIDE].set(b),
    lambda a, b: jnp.cumsum(a, axis=0),
    lambda a, b: a @ b,
    lambda a, b: jnp.concatenate([a[5:], b[:5]]),
    lambda a, b: jnp.full_like(a, b[1, 1]),
]


def program(seed, arrays, depth=0):
    """Change three arrays by moves, loops and branches that the seed alone chooses."""
    rng, arrays = np.random.default_rng(seed), list(arrays)
    for _ in range(6 - depth):
        kind, (target, one, other) = rng.random(), rng.integers(3, size=3)
        inner = [
            lambda given, own=own: program(own, given, depth + 1)
            for own in rng.integers(2**31, size=2)
        ]
        if depth < 2 and kind < 0.2:
            turns, outer = arrays[one][0, 0] % 4, arrays[other]
            body = lambda i, c, f=inner[0], outer=outer: f([c[1], c[0], c[2] + outer * i])  # noqa: E731
            arrays = lax.fori_loop(0, turns, body, arrays)
        elif depth < 2 and kind < 0.35:
            arrays = lax.switch(arrays[one][1, 2] % 3, [*inner, list], arrays)
        else:
            arrays[target] = MOVES[rng.integers(len(MOVES))](arrays[one], arrays[other])
    return arrays


def check_program(seed, card):
    arrays = np.random.default_rng(seed).integers(-999, 999, (3, 4, SIDE, SIDE), np.int32)
    check(card, lambda *given: program(seed, given), *arrays)


@pytest.mark.parametrize("seed", range(24))
def test_a_random_program_agrees_with_xla(seed, card):
    check_program(seed, card)


@pytest.mark.parametrize("seed", range(100, 112))
def test_it_agrees_with_little_shared_memory_and_the_threads_in_reverse(seed):
    check_program(seed, Emulator(CRAMPED, backward=True))


@pytest.mark.parametrize("seed", range(200, 212))
def test_it_has_no_race(seed):
    card = Sanitizer(CRAMPED if seed % 2 else MODELS["T4"])
    check_program(seed, card)
    assert not card.reports


def test_a_chain_too_long_for_pythons_stack_is_cut(card):
    def chain(x):
        for _ in range(100):
            x = scrambled(x)
        return x

    check(card, chain, np.arange(80, dtype=np.int32).reshape(2, 40))
