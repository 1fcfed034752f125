"""A run as a value: what one generation hands to the next."""

from collections.abc import Callable
from typing import Any, Protocol, Self, TypeVar

import jax.numpy as jnp
from jax import Array

from jaxga.base import ranking, rows
from jaxga.base.arithmetic import running_minimum, sums
from jaxga.base.pytree import Pytree
from jaxga.base.totals import Count, Mean
from jaxga.members.population import Children, Population
from jaxga.operators.restart import RestartState

LONGEST_STALL = 2**30


class Record(Pytree):
    """What a run remembers of everything that it has evaluated.

    Attributes:
        best: A population of one: the best member ever evaluated, the earliest if several tie.
        evaluations: How many solutions have been evaluated.
        failed: How many of them gave NaN.
        unrepaired: How many children uniqueness could not move far enough.
        trials: How many had a value and were feasible.
        stalled: The generations since the best, or a set of elites, last changed.
        performance: De Jong's on-line and off-line means over those trials.
        out_of_range: How many indices from a user's own operators named no member, or `None` if
            all the operators are trusted.
    """

    best: Population
    evaluations: Count
    failed: Count
    unrepaired: Count
    trials: Count
    stalled: Array
    performance: Mean
    out_of_range: Array | None = None

    @classmethod
    def of(cls, first: Population, checked: bool) -> Self:
        """Return the record of a first population, for operators whose indices are `checked`."""
        # Built on the values, so that under shard_map it varies by device, as it later will.
        zero = Count.zero().add(jnp.zeros_like(first.values[0]))
        stalled = jnp.zeros_like(first.parent[0])
        strays = stalled if checked else None
        return cls(first, zero, zero, zero, zero, stalled, Mean.zeros((2,)), strays).restart(first)

    def restart(self, members: Population) -> Self:
        """Return the record after these evaluations, with any earlier best forgotten."""
        record = self.replace(best=members.take(jnp.zeros(1, int))).include(members)
        return record.replace(stalled=jnp.zeros_like(self.stalled))

    def include(self, children: Population) -> Self:
        """Return the record after these evaluations, which count as made in order."""
        scores, contenders = children.scores, self.best.join(children)
        usable = jnp.where(contenders.scores.feasible, contenders.values, jnp.inf)
        best_so_far = running_minimum(usable)[1:]
        count, failed, *totals = sums(
            scores.feasible.astype(jnp.int32),
            scores.failed.astype(jnp.int32),
            *(jnp.where(scores.feasible, x / len(children), 0) for x in (usable[1:], best_so_far)),
        )
        trials = self.trials.add(count)
        batch_means = jnp.stack(totals) * (len(children) / jnp.maximum(count, 1).astype(float))
        share = count.astype(float) / jnp.maximum(trials.approximate(), 1)
        winner = ranking.smallest(contenders.scores.order, 1)
        return self.replace(
            best=contenders.take(winner),
            stalled=jnp.where(winner[0] > 0, 0, jnp.minimum(self.stalled + 1, LONGEST_STALL)),
            evaluations=self.evaluations.add(len(children)),
            failed=self.failed.add(failed),
            trials=trials,
            performance=self.performance.include(batch_means, share),
        )

    def refreshed(self, progressed: Array | None) -> Self:
        """Return the record, no longer stalled if the answer has grown in some other way."""
        if progressed is None:
            return self
        return self.replace(stalled=jnp.where(progressed, 0, self.stalled))

    def with_strays(self, *counts: Array | None) -> Self:
        """Return the record after so many more indices were out of range."""
        if self.out_of_range is None:
            return self
        total = self.out_of_range + sum(count for count in counts if count is not None)
        return self.replace(out_of_range=jnp.minimum(total, LONGEST_STALL))

    def pooled(self) -> "Record":
        """Return one record for those that are stacked in this one."""
        bests = rows.take(self.best, (slice(None), 0))
        order, trials = bests.scores.order, self.trials.approximate()[:, None]
        shares = trials / jnp.maximum(trials.sum(), 1)
        means = jnp.where(shares > 0, shares * self.performance.value, 0).sum(axis=0)
        return Record(
            best=bests.take(ranking.smallest(order, 1)),
            evaluations=self.evaluations.total(),
            failed=self.failed.total(),
            unrepaired=self.unrepaired.total(),
            trials=self.trials.total(),
            stalled=jnp.where(order == order.min(), self.stalled, 0).max(),
            performance=Mean(means, jnp.zeros_like(means)),
            out_of_range=None if self.out_of_range is None else self.out_of_range.max(),
        )

    @property
    def online(self) -> Array:
        """The mean value of all trials."""
        return self._measure(0)

    @property
    def offline(self) -> Array:
        """The mean, over all trials, of the best value up to that trial."""
        return self._measure(1)

    def _measure(self, index: int) -> Array:
        value = self.performance.value[..., index]
        return jnp.where(self.trials.approximate() > 0, value, jnp.nan)


class Clock(Pytree):
    """The epoch of a moving objective, and the children made since it began."""

    epoch: Array
    children: Array


class RunState(Protocol):
    """The state of any algorithm: a `State`, or those of several islands."""

    @property
    def key(self) -> Array: ...
    @property
    def epoch(self) -> Array: ...
    @property
    def asked(self) -> Children | None: ...
    @property
    def population(self) -> Population | None: ...
    def evaluated(self) -> tuple[Population, Record]: ...
    def asking(self, varied: Self) -> Self: ...
    def map(self, change: Callable[..., "State"], *others: Self, children: Any = None) -> Self: ...


Run = TypeVar("Run", bound=RunState)


class State(Pytree):
    """One run between two generations.

    Attributes:
        key: The random key of the next generation.
        asked: Children that wait for `tell`, or `None`.
        population: The current members; `None` until the first are evaluated.
        memory: What the variation carries from one generation to the next.
        record: The best member so far, and the counts of evaluations.
        clock: The time of a moving objective, or `None`.
        restart: The state of a `Restart`, or `None`.
        survival: What the survival carries from one generation to the next.
    """

    key: Array
    asked: Children | None = None
    population: Population | None = None
    memory: Any = None
    record: Record | None = None
    clock: Clock | None = None
    restart: RestartState | None = None
    survival: Any = None

    @property
    def epoch(self) -> Array:
        return jnp.int32(0) if self.clock is None else self.clock.epoch

    def map(self, change: Callable[..., "State"], *others: Self, children: Any = None) -> "State":
        """Return `change` of each island's state, its other states and its share of a batch."""
        return change(self, *others, *([] if children is None else [children]))

    def asking(self, varied: Self) -> Self:
        """Return this very state with the key and the children of another."""
        return self.replace(key=varied.key, asked=varied.asked)

    def settled(self, timed: bool) -> Self:
        """Return this state in the form that every step leaves, with a clock if it is `timed`."""
        clock = self.clock or (Clock(jnp.int32(0), jnp.int32(0)) if timed else None)
        return self.replace(asked=None, clock=clock)

    def evaluated(self) -> tuple[Population, Record]:
        """Return the population and the record, or say why there are none yet."""
        if self.population is None or self.record is None:
            raise ValueError(
                "the first population is not evaluated yet: pass the objective to ga.init, "
                "or call ga.ask and ga.tell once"
            )
        return self.population, self.record
