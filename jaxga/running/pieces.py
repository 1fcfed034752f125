"""The compiled halves of a generation whose values come from Python, for all runs at once."""

from functools import partial
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax import Array

from jaxga.base import devices, functions, ranking, transfer
from jaxga.base.functions import Reading
from jaxga.base.fusion import only_for, when
from jaxga.engine.goal import Standing
from jaxga.engine.search import Search
from jaxga.engine.state import State
from jaxga.members.evaluation import Evaluation
from jaxga.running import carrying
from jaxga.spaces import Genomes


class Told(NamedTuple):
    """The states after a generation, with their row of history and their standing."""

    states: Any
    row: dict[str, Any]
    standing: Standing | None


@partial(jax.jit, static_argnums=0)
def over_runs(piece: Any, reading: Reading, shared: Any, each: Any) -> Any:
    @devices.as_one_kernel
    @functions.usual_rules()
    def in_turn(reading: Reading, shared: Any, each: Any) -> Any:
        with only_for("cpu"):
            return jax.lax.map(lambda own: piece(*reading.arguments, *shared, *own), each)

    return transfer.without_keys(in_turn(reading, *transfer.with_keys((shared, each))))


def start(search: Search, key: Array, run: Array) -> tuple[Genomes, Any]:
    return (state := search.sample(key, run)).asked.genomes, state


def vary(search: Search, state: Any) -> tuple[Genomes, Any]:
    return (state := search.ga.vary(state)).asked.genomes, state


def tell(search: Search, before: Any, asked: Any, genomes: Genomes, evaluation: Evaluation) -> Told:
    """Finish a generation with the genomes that were evaluated. A run that has stopped stays."""

    def with_genomes(state: State, own: Genomes) -> State:
        assert state.asked
        return state.replace(asked=state.asked.replace(genomes=own))

    before, asked = carrying.with_room_for(evaluation, (before, asked))
    state = search.ga.admit(asked.map(with_genomes, children=genomes), evaluation)
    if before is not None:
        before = before.map(_ranked_like, state)
        state = when(jnp.asarray(search.stopped(before)), lambda _: before, state)
    return told(search, state)


def _ranked_like(state: State, other: State) -> State:
    """A survival may rank its members only once they have violations."""
    members, ranks = state.evaluated()[0], other.evaluated()[0].scores.ranks
    if ranks is None or members.scores.ranks is not None:
        return state
    return state.replace(population=members.ranked(ranking.ranks(members.scores.order).below))


def told(search: Search, state: Any) -> Told:
    return Told(state, search.row(state), search.standing(state))
