"""Cutting a chunk of generations into a few kinds of stretch, each of a known length."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxga.engine.state import State
from jaxga.running.recorder import stride_at
from jaxga.running.search import Search

_LENGTH = 16


class Stretch(NamedTuple):
    """So many generations, with a row of history for each or for none. With 0, just a row."""

    generations: int
    recorded: bool

    def run(self, search: Search, state: State) -> tuple[State | None, Array | None]:
        """Return the state if it moves, and a table with its columns in alphabetical order."""

        def row(state: State) -> Array:
            return jnp.stack(jax.tree.leaves(search.row(state)))

        def step(state: State, _: None) -> tuple[State, Array | None]:
            # Fenced off, so that XLA compiles a generation alike in every kind of stretch.
            own, state = lax.optimization_barrier((search, state))
            state = lax.optimization_barrier(own.ga.advance(state, own.task))
            return state, row(state) if self.recorded else None

        if not self.generations:
            return None, row(state)[None]
        return lax.scan(step, state, length=self.generations)


STEP, ROW = Stretch(1, recorded=False), Stretch(0, recorded=True)
DENSE, LEAP = Stretch(_LENGTH, recorded=True), Stretch(_LENGTH, recorded=False)


def needed(generations: int) -> list[Stretch]:
    """Return the kinds of stretch that a run of this length may use."""
    dense, leaps = generations >= _LENGTH, stride_at(generations) >= _LENGTH
    return [STEP, ROW, *[DENSE] * dense, *[LEAP] * leaps]


def covering(gaps: np.ndarray) -> Iterator[Stretch]:
    """Yield stretches that run so many generations for each gap, and record a row after each."""
    for gap, equal in itertools.groupby(gaps.tolist()):
        count = len(list(equal))
        if gap == 1:
            yield from [DENSE] * (count // _LENGTH)
            count %= _LENGTH
        yield from ([LEAP] * (gap // _LENGTH) + [STEP] * (gap % _LENGTH) + [ROW]) * count
