"""The few solutions that a checkpoint keeps with their outcomes, to know its objective again."""

import jax.numpy as jnp
from jax import Array

from jaxga.base import functions, random, rows
from jaxga.engine.state import RunState
from jaxga.members.scores import Scores
from jaxga.objectives import Task
from jaxga.spaces import Genomes, Space

_RANDOM_PROBES = 4  # different objectives often agree at their optimum
_PROBED_EPOCH = 3  # and moving ones at epoch 0


@functions.jit
def best_and_random(space: Space, state: RunState) -> Genomes:
    best = state.evaluated()[1].best.genomes
    return rows.join(best, space.sample(random.as_key(0), _RANDOM_PROBES))


@functions.jit
def outcomes(task: Task, space: Space, genomes: Genomes) -> Array:
    solutions, whole = space.decode(genomes), task.replace(sharded=False)
    return Scores.of(whole.evaluate(random.as_key(0), jnp.int32(_PROBED_EPOCH), solutions)).table


@functions.jit
def best_and_worst(state: RunState) -> tuple[Genomes, Array]:
    """Return two members whose outcomes are known: evaluating any others could be dear."""
    population, record = state.evaluated()
    known = record.best.join(population)
    worst = jnp.argmax(jnp.where(known.scores.failed, -jnp.inf, known.values))
    chosen = record.best.join(known.take(worst[None]))
    return chosen.genomes, chosen.scores.table
