"""Runs of a JAX objective: in shares, each of which is one call of a compiled program."""

import functools
import warnings
from collections.abc import Callable
from concurrent.futures import Executor
from threading import Semaphore
from typing import Any, TypeVar, cast

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxga.base import devices, random, rows
from jaxga.running import memory, transfer
from jaxga.running.compiled.pieces import traced_afresh
from jaxga.running.compiled.plan import plan
from jaxga.running.goal import Standing
from jaxga.running.recorder import Columns
from jaxga.running.runs import DrivenRuns
from jaxga.running.search import Search, decoded
from jaxga.spaces import Genomes

_RANDOM_WITNESSES = 4  # different objectives often agree at their optimum
_WITNESS_EPOCH = 3  # and moving ones at epoch 0
_BYTES_A_SECOND = 2.5e8  # of a chunk: each chunk copies the states, so huge ones get longer chunks
_GENERATIONS_A_START = 16

Method = TypeVar("Method", bound=Callable[..., Any])


def _or_on_xla(method: Method) -> Method:
    """If a kernel fails to launch, go on with XLA from the states that it was given."""

    @functools.wraps(method)
    def guarded(self: "Batch", *arguments: Any) -> Any:
        try:
            return method(self, *arguments)
        except jax.errors.JaxRuntimeError as error:
            if self._fused or not self._plan.program.pace:
                raise
            message = f"a kernel failed to launch, so XLA takes over: {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=1)
        gathered = [self.gather(states) for states in arguments[:1]]
        self._fused = False
        self.prepare()
        return method(self, *map(self.scatter, gathered), *arguments[1:])

    return cast(Method, guarded)


class Batch(DrivenRuns):
    """Its states are a list with an entry for each share.

    On a CPU, runs one after another stay in cache and beat `vmap`, and XLA keeps so small a
    program on one core. So each thread of `pool` calls the same program on its share of the runs.
    An accelerator gets all runs at once if they fit. If not, the shares are waves that take turns
    at each chunk and wait on the host, so all runs still move on together.
    """

    kind = "a JAX function"

    def __init__(
        self, search: Search, key: Array, count: int, pool: Executor, fused: bool | None
    ) -> None:
        super().__init__(search, key, count)
        self._pool, self._fused, self.constraints = pool, fused, len(search.task.constraints)
        self._placed: Any = None  # the search on the devices, only while it runs

    def prepare(self) -> None:
        self._plan = plan(self.search, self.count, self._fused)
        self.chunk_seconds = max(self.chunk_seconds, self._plan.state_bytes / _BYTES_A_SECOND)
        if self._plan.program.pace:
            self.first_chunk = self.longest_chunk

    def first_pace(self, seconds: float) -> float:
        if not self._plan.program.pace:
            return super().first_pace(seconds)
        # A kernel's start is mostly the host's overhead, and its estimate misses long loops.
        return min(self._plan.program.pace / len(self._indices()), _GENERATIONS_A_START / seconds)

    @_or_on_xla
    def start(self) -> list[Any]:
        key = transfer.fetch(transfer.without_keys(self.key))
        indices = transfer.put(list(self._indices()), self._plan.layout.by_run)
        return self._on_each(self._plan.program.start, (key,), indices)

    @_or_on_xla
    def advance(self, states: list[Any], gaps: np.ndarray) -> tuple[Any, Columns, Standing | None]:
        moved = self._on_each(self._plan.program.advance, gaps, states)
        states, tables, standings = map(list, zip(*moved, strict=True))
        return states, self.gather(tables), self.gather(standings)

    @_or_on_xla
    def finish(self, states: list[Any]) -> dict[str, Any]:
        shares = self._on_each(self._plan.program.finish, (), states)
        self._placed = None
        if len(shares) > 1 or transfer.process_count() > 1 or not memory.device_is_half_free():
            return decoded(self.search, self.gather(shares))
        on_device = {"candidates": shares[0].pop("candidates")}
        return decoded(self.search, self.gather(shares) | on_device)

    def gather(self, states: list[Any]) -> Any:
        shares = transfer.fetch(states)
        return jax.tree.map(lambda *parts: np.concatenate(parts)[: self.count], *shares)

    def scatter(self, gathered: Any) -> list[Any]:
        return [rows.take(gathered, runs) for runs in self._indices()]

    def shapes(self, violations: bool) -> tuple[Any, Any]:
        def first(search: Search, key: Array) -> Any:
            state = traced_afresh(search).start(key, jnp.int32(0))
            return transfer.without_keys(state), search.row(state)

        return jax.eval_shape(first, self.search, self.key)

    def witnesses(self, gathered: Any) -> tuple[Genomes, np.ndarray]:
        with jax.default_device(devices.local()):
            genomes = transfer.fetch(_witnesses(self.search.ga.space, rows.take(gathered, 0)))
        return genomes, self.outcomes(genomes)

    def outcomes(self, genomes: Genomes) -> np.ndarray:
        with jax.default_device(devices.local()):
            at_hand = self._placed is not None and self._plan.layout.mesh.size == 1
            search = self._placed if at_hand else transfer.fetch(transfer.without_keys(self.search))
            return np.asarray(self._outcomes(search, genomes))

    @functools.cached_property
    def _outcomes(self) -> Callable[..., Array]:
        def outcomes(search: Search, genomes: Genomes) -> Array:
            search = traced_afresh(transfer.with_keys(search))
            solutions = search.ga.space.decode(genomes)
            return search.task.scores(random.as_key(0), jnp.int32(_WITNESS_EPOCH), solutions).table

        return jax.jit(outcomes)

    def _indices(self) -> np.ndarray:
        """Return the runs of each share. The last is filled up with copies, which are dropped."""
        share = self._plan.layout.share
        runs = np.arange(self.count + -self.count % share, dtype=np.int32)
        return np.minimum(runs, self.count - 1).reshape(-1, share)

    def _on_each(self, piece: Callable[..., Any], shared: Any, shares: list[Any]) -> list[Any]:
        layout, x64 = self._plan.layout, jax.config.jax_enable_x64
        in_waves, turn = layout.vectorized and len(shares) > 1, Semaphore(self._plan.calls_at_once)
        if self._placed is None:
            self._placed = transfer.put(transfer.without_keys(self.search), layout.everywhere)

        def work(share: Any) -> Any:
            with turn, jax.enable_x64(x64):  # the caller's setting is thread-local
                if isinstance(jax.tree.leaves(share)[0], np.ndarray):
                    share = transfer.put(share, layout.of_states)
                made = jax.block_until_ready(piece(self._placed, shared, share))
                return transfer.fetch(made) if in_waves else made

        return list((self._pool.map if layout.threaded else map)(work, shares))


@jax.jit
def _witnesses(space: Any, state: Any) -> Genomes:
    best = state.evaluated()[1].best.genomes
    return rows.join(best, space.sample(random.as_key(0), _RANDOM_WITNESSES))
