"""What members carry beside their values, when that is known only once Python has told it."""

import re
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxga.members.evaluation import Evaluation
from jaxga.members.population import Population
from jaxga.members.scores import Scores
from jaxga.objectives import trials
from jaxga.objectives.answers import AUX
from jaxga.objectives.trials import Columns, Status
from jaxga.storage.archive import Arrays

# The shape and type of a member's objectives, violation, features and aux, by their column's name.
Carried = dict[str, tuple[tuple[int, ...], np.dtype]]

VIOLATION: Carried = {"violation": ((), np.dtype(float))}
_STORED = re.compile(
    r"state/(islands/)?record/best/(?:\w+/)?(violation(?=s$)|objectives$|features$|aux/.*)"
)


def widened(before: Carried, batch: Columns) -> Carried:
    """Return what members must carry to hold a batch's columns too."""
    carried = dict(before)
    for name, column in batch.items():
        if name in ("objectives", "violation", "features") or name.startswith(AUX):
            _, dtype = carried.get(name, ((), column.dtype))
            carried[name] = column.shape[2:], np.promote_types(dtype, column.dtype)
    return carried


def of_stored(arrays: Arrays) -> Carried:
    """Return what the members of a checkpoint's state carry."""
    found = ((_STORED.match(name), array) for name, array in arrays.items())
    return widened({}, {match[2]: x[:, 0] if match[1] else x for match, x in found if match})


def evaluation(batch: Columns, carried: Carried, sign: Any) -> Evaluation:
    """Return a batch as the engine takes it, with costs for values."""
    own = {
        name: batch[name].astype(dtype)
        if name in batch
        else trials.blank(name, batch["value"].shape + shape, dtype)
        for name, (shape, dtype) in carried.items()
    }
    skipped = batch["status"] == Status.SKIPPED  # which is no failure, as NaN would be
    if "objectives" in own:
        costs = np.where(skipped[..., None], np.inf, sign * own.pop("objectives"))
    else:  # if there is a sign for each objective, all of these have failed
        costs = np.where(skipped, np.inf, np.min(sign) * batch["value"])
    return Evaluation(costs, own.pop("violation", None), own.pop("features", None), own or None)


def blank(carried: Carried, shape: tuple[int, ...]) -> Evaluation:
    return evaluation({"value": np.zeros(shape), "status": np.zeros(shape)}, carried, 1)


def with_room_for(evaluation: Evaluation, states: Any) -> Any:
    """Give members blanks for what is only now told: all earlier trials may have failed."""

    def column(old: Array | None, like: Array, members: tuple[int, ...]) -> Array:
        if old is not None:
            return old.astype(like.dtype)
        fill = jnp.nan if jnp.issubdtype(like.dtype, jnp.floating) else 0
        return jnp.full(members + like.shape[1:], fill, like.dtype)

    def with_room(node: Any) -> Any:
        if isinstance(node, Scores):
            if node.violations is None and evaluation.violation is not None:
                node = node.replace(violations=jnp.zeros_like(node.values))
            if evaluation.value.ndim == 2:
                own = column(node.objectives, evaluation.value, node.values.shape)
                node = node.replace(objectives=own)
        if not isinstance(node, Population):
            return node
        members, features = node.values.shape, evaluation.features
        aux = {
            name: column((node.aux or {}).get(name), like, members)
            for name, like in (evaluation.aux or {}).items()
        }
        return node.replace(
            scores=with_room(node.scores),
            features=None if features is None else column(node.features, features, members),
            aux=aux or None,
        )

    return jax.tree.map(with_room, states, is_leaf=lambda x: isinstance(x, Population | Scores))
