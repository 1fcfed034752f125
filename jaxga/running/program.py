"""The pieces of a search, compiled for a share of its runs."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple, Self

import jax
import numpy as np
from jax.stages import Lowered

from jaxga.base import devices, functions, fusion, random, rows, transfer
from jaxga.base.functions import Reading
from jaxga.engine.search import Search
from jaxga.running.layout import Layout
from jaxga.running.runs import Advanced


class Piece(NamedTuple):
    """A method of `Search`, and the shapes of its arguments between `self` and the last.

    All runs share the search and those arguments. The last is each run's own.
    """

    method: Callable[..., Any]
    shared: tuple[Any, ...] = ()

    @functions.usual_rules()
    def for_one_run(self, common: tuple[Reading, tuple[Any, ...]], own: Any) -> Any:
        """Call the method, with keys as plain words in all that goes in and comes out."""
        (reading, shared), own = transfer.with_keys((common, own))
        return transfer.without_keys(self.method(*reading.arguments, *shared, own))

    @classmethod
    def start(cls) -> "Piece":
        return cls(Search.start, (jax.eval_shape(lambda: transfer.without_keys(random.as_key(0))),))

    @classmethod
    def advance(cls, rows: int) -> "Piece":
        return cls(Search.advance, (integers(rows), integers()))


def integers(*shape: int) -> jax.ShapeDtypeStruct:
    return jax.ShapeDtypeStruct(shape, np.int32)


class Program:
    """Each piece takes the reading of the search, what else all runs share, and each run's own.

    Attributes:
        scratch: The bytes that a call needs on a device.
        held: The bytes that it takes and returns.
        state_bytes: The size of one run's state.
        pace: For a CUDA kernel, a cautious estimate of its generations a second.
    """

    pace: float | None = None

    def __init__(self, reading: Reading, layout: Layout) -> None:
        self._reading, self._layout = reading, layout
        start = self._lower(Piece.start(), integers(layout.share), layout.of_states)
        self._states = states = start.out_info
        pool = ThreadPoolExecutor()  # XLA compiles while Python traces the next piece, or program
        self._jobs = [pool.submit(start.compile), pool.submit(self._lower_generations().compile)]
        finish = self._lower(Piece(Search.finish), states, layout.by_run)
        self._jobs.append(pool.submit(finish.compile))
        pool.shutdown(wait=False)
        size = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(states))
        self.state_bytes = size // layout.share

    def ready(self) -> Self:
        """Wait until all the pieces are compiled."""
        if "held" not in vars(self):
            self.start, self._advance, self.finish = compiled = [job.result() for job in self._jobs]
            needs = [need for piece in compiled if (need := piece.memory_analysis())]
            self.scratch = max((need.temp_size_in_bytes for need in needs), default=0)
            held = (need.argument_size_in_bytes + need.output_size_in_bytes for need in needs)
            self.held = max(held, default=2 * self._layout.depth * self.state_bytes)
        return self

    def advance(self, reading: Reading, gaps: np.ndarray, states: Any) -> Advanced:
        """Run so many generations for each entry of `gaps`, and fetch a row after each."""
        tables, most = [], self._layout.rows
        for part in np.split(gaps.astype(np.int32), range(most, len(gaps), most)):
            shared = np.append(part, np.zeros(most - len(part), np.int32)), np.int32(len(part))
            states, table, standing = self._advance(reading, shared, states)
            tables.append(rows.take(transfer.fetch(table), np.s_[:, : len(part)]))
        return states, transfer.joined(tables, axis=1), standing

    def _lower_generations(self) -> Lowered:
        layout = self._layout
        made = layout.of_states, layout.by_run, layout.by_run
        return self._lower(Piece.advance(layout.rows), self._states, made)

    def _over_runs(self, piece: Piece, common: Any, own: Any) -> Any:
        one_run = functools.partial(piece.for_one_run, common)
        return devices.over_runs(one_run, own, self._layout.vectorized)

    def _lower(self, piece: Piece, each: Any, made: Any) -> Lowered:
        layout, everywhere = self._layout, self._layout.sharding()

        def on_all_devices(reading: Reading, shared: Any, each: Any) -> Any:
            on_one_device = functools.partial(self._over_runs, piece, (reading, shared))
            if layout.split == "runs" and layout.mesh.size > 1:
                return devices.shard(on_one_device, layout.mesh, layout.by_run.spec)(each)
            return on_one_device(each)

        placed = jax.tree.map(lambda shape: shape.sharding or everywhere, self._reading)
        given = layout.by_run if piece.method is Search.start else layout.of_states
        meshed = jax.set_mesh(layout.mesh if layout.split == "data" else None)
        with meshed, fusion.only_for(layout.mesh.devices.flat[0].platform):
            return jax.jit(
                on_all_devices,
                in_shardings=(placed, everywhere, given),
                out_shardings=made,
                compiler_options=devices.compiler_options(layout.mesh, layout.one_core),
            ).lower(self._reading, piece.shared, each)
