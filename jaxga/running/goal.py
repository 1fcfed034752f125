"""The stops that each run meets in its own time: `target` and `patience`."""

import math
from typing import Any, NamedTuple, Self

import jax.numpy as jnp
from jax import Array

from jaxga.base import checks
from jaxga.base.pytree import Pytree
from jaxga.base.totals import Count
from jaxga.engine.state import LONGEST_STALL, Record

REASONS = ("", "target", "patience")


class Standing(NamedTuple):
    """How far a run has come, and the index in `REASONS` of what has stopped it."""

    evaluations: Count
    stopped: Any


class Goal(Pytree):
    """A run stops once its best feasible cost is at most `target`, or has stalled for long."""

    target: float
    patience: int

    @classmethod
    def of(cls, target: Any, patience: Any, sign: float) -> Self | None:
        if target is None and patience is None:
            return None
        cost = math.nan if target is None else sign * checks.number("target", target)
        if patience is None:
            return cls(cost, LONGEST_STALL + 1)
        return cls(cost, checks.whole("patience", patience, 1, LONGEST_STALL))

    def standing(self, record: Record) -> Standing:
        reached: Array = record.best.scores.feasible[0] & (record.best.values[0] <= self.target)
        stopped = jnp.where(reached, 1, jnp.where(record.stalled >= self.patience, 2, 0))
        return Standing(record.evaluations, stopped.astype(jnp.int32))
