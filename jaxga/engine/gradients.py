"""The gradient of a run's best value: that of the objective at the best solution.

The search itself has none, since its choices change only by jumps.
"""

from collections.abc import Callable
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array

from jaxga.engine.state import Run, State
from jaxga.members.evaluation import Evaluation
from jaxga.members.scores import Scores
from jaxga.objectives import Task
from jaxga.spaces import Space


def at_best(state: Run, space: Space, task: Task) -> Run:
    """Return the state with a best value that depends on the task. Only a gradient pays."""

    def value(space: Space, task: Task, key: Array, epoch: Array, genomes: Any) -> Array:
        return Scores.of(task.evaluate(key, epoch, space.decode(genomes))).values

    def attached(own: State) -> State:
        genomes, whole = own.evaluated()[1].best.genomes, task.replace(sharded=False)
        return _depending_on(own, value, space, whole, own.key, own.epoch, genomes)

    return state.map(attached)


def as_told(state: Run, before: Run, told: Evaluation) -> Run:
    """Return the state with a best value that depends on what was told, now or earlier."""

    def value(improved: Array, earlier: Array, told: Evaluation) -> Array:
        winner = jnp.argmin(Scores.of(jax.lax.stop_gradient(told)).order)
        return jnp.where(improved, Scores.of(told).values[winner], earlier)

    def attached(own: State, before: State, told: Evaluation) -> State:
        record = own.evaluated()[1]
        earlier = (before.record or record).best.values
        return _depending_on(own, value, record.stalled == 0, earlier, told)

    return state.map(attached, before, children=told)


def _depending_on(state: State, source: Callable[..., Array], *inputs: Any) -> State:
    record = state.evaluated()[1]
    scores = record.best.scores.replace(values=_with_slope(source, record.best.values, inputs))
    return state.replace(record=record.replace(best=record.best.replace(scores=scores)))


@partial(jax.custom_jvp, nondiff_argnums=(0,))
def _with_slope(source: Callable[..., Array], values: Array, inputs: Any) -> Array:
    return values


@_with_slope.defjvp
def _slope(source: Callable[..., Array], primals: Any, tangents: Any) -> tuple[Array, Array]:
    return primals[0], jax.jvp(source, primals[1], tangents[1])[1]
