"""The island model: populations that evolve apart, each on its own device, and trade members."""

from collections.abc import Callable
from typing import Any, Self

import jax
import jax.numpy as jnp
from jax import Array, lax
from jax.sharding import Mesh, PartitionSpec

from jaxga.base import checks, devices, random, ranking, rows
from jaxga.base.fusion import when
from jaxga.base.pytree import Pytree, static
from jaxga.engine.algorithm import Algorithm, Info
from jaxga.engine.ga import GA
from jaxga.engine.state import Record, State
from jaxga.members.evaluation import Evaluation
from jaxga.members.population import Children, Population
from jaxga.objectives import Task
from jaxga.operators.survival import Keeper
from jaxga.spaces import Genomes, Space


class Archipelago(Pytree):
    """The state of `Islands`. It reads like a `State` whose population is all the islands' members.

    Attributes:
        islands: The islands' own states, stacked.
        isolated: For each island, the generations since the last migration.
    """

    islands: State
    isolated: Array

    @property
    def key(self) -> Array:
        return self.islands.key[0]

    @property
    def epoch(self) -> Array:
        return self.islands.epoch.ravel()[0]

    @property
    def asked(self) -> Children | None:
        asked = self.islands.asked
        return None if asked is None else _merged(Children(asked.genomes, asked.parent))

    @property
    def population(self) -> Population | None:
        return _merged(self.islands.population)

    @property
    def record(self) -> Record | None:
        return self.islands.record and self.islands.record.pooled()

    def evaluated(self) -> tuple[Population, Record]:
        population, records = self.islands.evaluated()
        return _merged(population), records.pooled()

    def asking(self, varied: Self) -> Self:
        return self.replace(islands=self.islands.asking(varied.islands))

    def map(self, change: Callable[..., State], *others: Self, children: Any = None) -> Self:
        shares = [] if children is None else [_parted(children, len(self.isolated))]
        islands = [state.islands for state in (self, *others)]
        return self.replace(islands=jax.vmap(change)(*islands, *shares))


class Islands(Algorithm[Archipelago], trusted=True):
    """Several populations of one GA, in a ring. It works wherever a GA does.

    The islands are sharded over the devices, and only migrants move between them.

    Attributes:
        ga: What runs on each island.
        count: The number of islands; best a multiple of the number of devices.
        every: The generations between migrations.
        migrants: So many of an island's best members replace the worst of the next island.

    >>> import jaxga
    >>> islands = Islands(jaxga.presets.traditional(jaxga.Bits(20), population_size=10), count=4)
    >>> jaxga.maximize(jnp.sum, islands, generations=200).value
    20.0
    """

    ga: GA
    count: int = static(default=8)
    every: Any = 20
    migrants: int = static(default=1)

    def __post_init__(self) -> None:
        if not isinstance(self.ga, GA):
            raise TypeError(
                f"Islands: ga must be a GA, such as presets.default(space); got {self.ga!r}"
            )
        most = self.ga.population_size - 1
        self._settle(
            count=checks.whole("Islands: count", self.count, 2),
            migrants=checks.whole("Islands: migrants", self.migrants, 0, most),
        )
        if not checks.is_traced(self.every):
            self._settle(every=checks.whole("Islands: every", self.every, 1, high=2**30))

    @property
    def islands(self) -> int:
        return self.count

    @property
    def island(self) -> GA:
        return self.ga

    def with_island(self, ga: Algorithm) -> Self:
        return self.replace(ga=ga)

    @property
    def space(self) -> Space:
        return self.ga.space

    @property
    def population_size(self) -> int:
        return self.count * self.ga.population_size

    @property
    def offspring(self) -> int:
        return self.count * self.ga.offspring

    def populate(self, key: Array, genomes: Genomes) -> Archipelago:
        islands = jax.vmap(self.ga.populate)(
            random.split(key, self.count), _parted(genomes, self.count)
        )
        return Archipelago(islands, jnp.zeros(self.count, jnp.int32))

    def vary(self, state: Archipelago) -> Archipelago:
        return self._on_each(self.ga.vary, state, migrate=False)

    def admit(self, state: Archipelago, evaluation: Evaluation) -> Archipelago:
        first, shares = state.islands.population is None, _parted(evaluation, self.count)
        return self._on_each(self.ga.admit, state, shares, migrate=not first)

    def evaluate(self, state: Archipelago, task: Task) -> Archipelago:
        first = state.islands.population is None
        return self._on_each(lambda own: self.ga.evaluate(own, task), state, migrate=not first)

    def advance(self, state: Archipelago, task: Task) -> Archipelago:
        return self._on_each(lambda own: self.ga.advance(own, task), state, migrate=True)

    def report(self, state: Archipelago) -> Info:
        reports = jax.vmap(self.ga.report)(state.islands)
        return {name: values.mean(dtype=float) for name, values in reports.items()}

    def shortlist(self, state: Archipelago) -> list[Population]:
        return _merged(jax.vmap(self.ga.shortlist)(state.islands))

    @property
    def keeper(self) -> Keeper | None:
        return self.ga.keeper

    def held(self, state: Archipelago) -> Population:
        return _merged(jax.vmap(self.ga.held)(state.islands))

    def favourites(self, state: Archipelago) -> Population | None:
        return _merged(jax.vmap(self.ga.favourites)(state.islands))

    def evaluations_by(self, generation: Any, task: Task) -> Any:
        return self.count * self.ga.evaluations_by(generation, task)

    def _on_each(
        self, change: Callable[..., State], state: Archipelago, *more: Any, migrate: bool
    ) -> Archipelago:
        mesh = devices.free_mesh(self.count)

        def on_one_device(state: Archipelago, *more: Any) -> Archipelago:
            islands = devices.map_rows(change, state.islands, *more)
            if not (migrate and self.migrants):
                return state.replace(islands=islands)
            due = state.isolated + 1 >= self.every
            members = when(due[0], lambda old: self._migrated(old, mesh), islands.population)
            isolated = jnp.where(due, 0, state.isolated + 1)
            return Archipelago(islands.replace(population=members), isolated)

        if mesh is None:
            return on_one_device(state, *more)
        return devices.shard(on_one_device, mesh, PartitionSpec(devices.AXIS))(state, *more)

    def _migrated(self, populations: Population, mesh: Mesh | None) -> Population:
        ranked = jax.vmap(lambda members: ranking.ranks(members.scores.order).ranked)(populations)
        leaving = jax.vmap(Population.take)(populations, ranked[:, : self.migrants])
        last = rows.take(leaving, slice(-1, None))
        if mesh is not None:
            width = mesh.shape[devices.AXIS]
            last = lax.ppermute(last, devices.AXIS, [(i, (i + 1) % width) for i in range(width)])
        arriving = rows.join(last, rows.take(leaving, slice(-1)))
        return jax.vmap(rows.put)(populations, ranked[:, -self.migrants :], arriving)


def _parted(batch: Any, parts: int) -> Any:
    return jax.tree.map(lambda leaf: leaf.reshape(parts, -1, *leaf.shape[1:]), batch)


def _merged(batches: Any) -> Any:
    return jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[2:]), batches)
