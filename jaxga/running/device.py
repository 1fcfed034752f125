"""Runs of a JAX objective: in shares, each of which is one call of a compiled program."""

import dataclasses
import warnings
from collections.abc import Callable
from concurrent.futures import Executor
from threading import Semaphore
from typing import Any

import jax
import numpy as np

from jaxga.base import checks, devices, rows, transfer
from jaxga.engine.search import Outcome, Search
from jaxga.objectives import precision
from jaxga.running import memory
from jaxga.running.gpu.programs import program_for
from jaxga.running.layout import in_even_waves, lay_out
from jaxga.running.loop import ChunkedRuns
from jaxga.running.program import Piece, integers
from jaxga.running.progress import Progress
from jaxga.running.runs import Advanced
from jaxga.spaces import Genomes
from jaxga.storage import identity, probes
from jaxga.storage.archive import Arrays, Entry

_BYTES_A_SECOND = 2.5e8  # of a chunk: each chunk copies the states, so huge ones get longer chunks
_GENERATIONS_A_START = 16  # at most: a kernel's start is mostly the host's overhead


class DeviceRuns(ChunkedRuns):
    """Its states are a list with an entry for each share.

    On a CPU, runs one after another stay in cache and beat `vmap`, and XLA keeps so small a
    program on one core. So each thread of `pool` calls the same program on its share of the runs.
    An accelerator gets all runs at once if they fit. If not, the shares are waves that take turns
    at each chunk and wait on the host, so all runs still move on together.
    """

    kind = "a JAX function"

    def __init__(
        self,
        build: Callable[[], Search],
        key: jax.Array,
        count: int,
        x64: bool,
        pool: Executor | None = None,
        fused: bool | None = None,
    ) -> None:
        super().__init__(key, count, x64)
        self._build, self._pool, self._fused = build, pool, fused
        self._placed: Any = None  # the reading on the devices, only while it runs
        self._read()

    def _read(self, widen: bool = False) -> None:
        """Read the search, in 64 bits if 32 cannot hold it."""
        self.x64 |= widen
        with self.settings():
            self.search, self._placed = self._build(), None
            self.bytes_each = memory.least_for_one_run(self.search.ga, self.count)
            cause = precision.shortfall(self.search.ga.space, None)
            if not cause:
                self.reading = self.search.read()
                checks.require_host(self.reading)
                cause = precision.shortfall(self.search.ga.space, self.reading.arguments[0].task)
        if cause and (self.x64 or not devices.has_float64()):
            raise ValueError(f"{cause}. Compute in floats, or give the data as NumPy's int64")
        if cause:
            self._read(widen=True)

    def begin_compiling(self) -> None:
        with self.settings():
            self.layout = lay_out(self.reading, self.count, self.bytes_each)
            self.program = program_for(self.reading, self.layout, self._fused)

    def prepare(self, rows: int) -> None:
        with self.settings():
            layout, room = self.layout, memory.on_device()
            depth, program = layout.depth, self.program.ready()
            while layout.vectorized and layout.depth > 1 and program.scratch + program.held > room:
                fitting = layout.depth * room // (program.scratch + program.held)
                layout = dataclasses.replace(layout, depth=in_even_waves(depth, fitting))
                program = program_for(self.reading, layout, self._fused).ready()
        memory.require_room_for_one_run(program.scratch + program.held // layout.depth)
        spare = memory.spare_on_host(self.count, program.state_bytes + rows * memory.ROW_BYTES)
        self.layout, self.program, self._rows = layout, program, rows
        self._calls_at_once = max(spare // (program.scratch + 1), 1) if layout.threaded else 1
        state_bytes = self.count * program.state_bytes
        self.chunk_seconds = max(self.chunk_seconds, state_bytes / _BYTES_A_SECOND)
        if program.pace:
            self.first_chunk = self.longest_chunk

    def first_pace(self, seconds: float) -> float:
        if not self.program.pace:
            return 1 / seconds
        return min(self.program.pace / len(self._indices()), _GENERATIONS_A_START / seconds)

    def start(self) -> list[Any]:
        return self._on_each("start", (self.key,), list(self._indices()))

    def widened_for(self, states: list[Any]) -> bool:
        if self.x64 or not self.reading.comparable:  # a callback may count its calls
            return False
        first = getattr(states[0], "islands", states[0]).population.scores
        axes, search = first.values.ndim, self.search
        values = transfer.fetch(first.costs)[0].reshape(-1, *first.costs.shape[axes:])
        levels = precision.ENOUGH_LEVELS if devices.has_float64() else precision.FEWEST_LEVELS
        with self.locally():
            exact = first.integers is not None
            if exact or not precision.is_blurred(values, search.ga.space, search.task, levels):
                return False
        if not devices.has_float64():
            raise ValueError(f"{precision.BLURRED}. Take its constant term out")
        self._read(widen=True)
        self.begin_compiling()
        self.prepare(self._rows)
        return True

    def advance(self, states: list[Any], gaps: np.ndarray) -> Advanced:
        advanced = self._on_each("advance", gaps, states)
        states, tables, standings = map(list, zip(*advanced, strict=True))
        return states, self.gather(tables), self.gather(standings)

    def finish(self, states: list[Any]) -> Outcome:
        shares, self._placed = self._on_each("finish", (), states), None
        if len(shares) > 1 or transfer.process_count() > 1 or not memory.device_is_half_free():
            return self.gather(shares)
        fetched = self.gather([shares[0]._replace(candidates=None)])
        return fetched._replace(candidates=shares[0].candidates)

    def gather(self, states: list[Any]) -> Any:
        return rows.take(transfer.joined(transfer.fetch(states)), slice(self.count))

    def scatter(self, gathered: Any) -> list[Any]:
        return [rows.take(gathered, runs) for runs in self._indices()]

    def shapes(self, stored: Arrays) -> tuple[Any, Any]:
        start, row = Piece.start().for_one_run, Piece(Search.row).for_one_run
        with self.settings():
            state = jax.eval_shape(start, (self.reading, (self.key,)), integers())
            return state, jax.eval_shape(row, (self.reading, ()), state)

    def arrays(self, progress: Progress) -> dict[str, Any]:
        arrays = super().arrays(progress)
        with self.locally():
            space, first = self.search.ga.space, rows.take(arrays["state"], 0)
            genomes = transfer.fetch(probes.best_and_random(space, first))
        return arrays | {"probes": {"genomes": genomes, "outcomes": self._outcomes(genomes)}}

    def load(self, entry: Entry) -> None:
        super().load(entry)
        if "probes" not in entry.arrays:
            raise ValueError("it has no probes")

    def difference(self, entry: Entry) -> str | None:
        cause = super().difference(entry)
        if cause or "objective" in identity.comparable(entry, self.reading):
            return cause
        stored, task = entry.arrays["probes"], self.search.task
        known = [(stored["genomes"], stored["outcomes"])]
        if self.reading.comparable and task.every is None and task.reevaluations is None:
            known.append(probes.bests(entry.arrays["state"]))
        return identity.of_outcomes(known, self._outcomes)

    def _outcomes(self, genomes: Genomes) -> np.ndarray:
        """Return a row for each genome with its cost and its violation, outside any budget."""
        (search,) = self.reading.arguments
        with self.locally():
            return transfer.fetch(probes.outcomes(search.task, search.ga.space, genomes))

    def _indices(self) -> np.ndarray:
        """Return the runs of each share. The last is filled up with copies, which are dropped."""
        runs = np.arange(self.count + -self.count % self.layout.share, dtype=np.int32)
        return np.minimum(runs, self.count - 1).reshape(-1, self.layout.share)

    def _on_each(self, piece: str, shared: Any, shares: list[Any]) -> list[Any]:
        """Call a piece of the program on each share. If a kernel does not launch, use XLA."""
        layout, turn = self.layout, Semaphore(self._calls_at_once)
        call = getattr(self.program, piece)
        placing = layout.by_run if piece == "start" else layout.of_states

        def work(share: Any) -> Any:
            with turn, self.settings():
                if isinstance(jax.tree.leaves(share)[0], np.ndarray):
                    share = transfer.put(share, placing)
                made = jax.block_until_ready(call(self._placed, shared, share))
                return transfer.fetch(made) if layout.vectorized and len(shares) > 1 else made

        if self._placed is None:
            with self.settings():
                self._placed = transfer.put(transfer.without_keys(self.reading), layout.sharding())
        try:
            pool = self._pool if layout.threaded and len(shares) > 1 else None
            return list((pool.map if pool else map)(work, shares))
        except jax.errors.JaxRuntimeError as error:
            if self._fused or not self.program.pace:
                raise
            message = f"a kernel failed to launch, so XLA takes over: {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=1)
        gathered, self._fused = self.gather(shares), False
        self.begin_compiling()
        self.prepare(self._rows)
        return self._on_each(piece, shared, self.scatter(gathered))
