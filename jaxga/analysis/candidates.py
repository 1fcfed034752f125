"""The solutions that a search still holds when it ends, and which of them really differ."""

import dataclasses
from typing import Any, Self

import jax
import numpy as np

from jaxga.base import checks, rows
from jaxga.spaces import Genomes, Space


@dataclasses.dataclass(frozen=True, eq=False)
class Candidates:
    """The best solution, the last population and any archive, with axes for runs and members.

    Attributes:
        space: Their space.
        groups: Genomes and their costs, which are NaN where a member is not feasible.
    """

    space: Space
    groups: list[tuple[Genomes, np.ndarray]]

    def of_runs(self, runs: Any) -> Self:
        return dataclasses.replace(self, groups=rows.take(self.groups, np.atleast_1d(runs)))

    def distinct(self, count: Any, min_distance: Any) -> tuple[Any, np.ndarray]:
        """Return solutions and costs, best first, each far enough from all that come before it."""
        count = np.inf if count is None else checks.whole("count", count, 1)
        min_distance = checks.number("min_distance", min_distance, 0)
        genomes, costs = jax.tree.map(
            lambda *arrays: np.concatenate([a.reshape(-1, *a.shape[2:]) for a in arrays]),
            *self.groups,
        )
        # The first group leads: under noise, only its costs are more than one lucky draw.
        leader = np.argsort(self.groups[0][1].ravel())[:1]
        left, chosen = ~np.isnan(costs), list[int]()
        with jax.enable_x64(costs.dtype == np.float64):
            located = _locate(self.space, genomes)
            for member in np.append(leader, np.argsort(costs, kind="stable")):
                if left[member] and len(chosen) < count:
                    chosen.append(member)
                    distances = np.asarray(_distances(self.space, located, member))
                    left &= (distances >= min_distance) & (distances > 0)
                    left[member] = False
            solutions = self.space.decode_on_host(genomes)
        return rows.take(solutions, np.array(chosen, int)), costs[chosen]


@jax.jit
def _locate(space: Space, genomes: Genomes) -> Any:
    return space.locate(genomes)


@jax.jit
def _distances(space: Space, located: Any, member: int) -> Any:
    return space.separation(located, rows.take(located, member))
