"""Compiling a search for a share of its runs."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import jax
import numpy as np
from jax.stages import Lowered

from jaxga import kernel
from jaxga.base import devices, rows
from jaxga.running import transfer
from jaxga.running.compiled import fusing, pieces
from jaxga.running.compiled.fingerprint import fingerprint
from jaxga.running.compiled.layout import Layout
from jaxga.running.compiled.pieces import Piece
from jaxga.running.goal import Standing
from jaxga.running.recorder import MOST_ROWS, Columns
from jaxga.running.search import Search

# Takes what the runs of one device share and what is their own.
OverRuns = Callable[[Any, Any], Any]
Advanced = tuple[Any, Columns, Standing | None]


class Program:
    """The methods of `Search`, compiled over a leading axis of runs, with keys as plain words.

    Each takes the search, what else all runs share, and what is each run's own.

    Attributes:
        scratch: The bytes that a call needs on a device.
        held: The bytes that it takes and returns.
        state_bytes: The size of one run's state.
        pace: For a kernel, a cautious estimate of its generations a second.
    """

    pace: float | None = None

    def __init__(self, search: Search, layout: Layout) -> None:
        self._search, self._layout = search, layout
        start = self._lower(pieces.start(), pieces.integers(layout.share), self._layout.of_states)
        self._states = start.out_info
        with ThreadPoolExecutor() as pool:  # XLA compiles one piece while Python traces the next
            first = pool.submit(start.compile)
            middle = pool.submit(self._lower_generations().compile)
            last = pool.submit(self._lower(pieces.FINISH, self._states, layout.by_run).compile)
        self.start, self._advance, self.finish = compiled = [
            f.result() for f in (first, middle, last)
        ]
        leaves = jax.tree.leaves(self._states)
        self.state_bytes = sum(leaf.size * leaf.dtype.itemsize for leaf in leaves) // layout.share
        self.scratch, self.held = 0, 2 * layout.depth * self.state_bytes
        if needs := [need for piece in compiled if (need := piece.memory_analysis())]:
            self.scratch = max(need.temp_size_in_bytes for need in needs)
            self.held = max(n.argument_size_in_bytes + n.output_size_in_bytes for n in needs)

    def advance(self, search: Search, gaps: np.ndarray, states: Any) -> Advanced:
        """Run so many generations for each entry of `gaps`, and fetch a row after each."""
        padded = np.zeros(MOST_ROWS, np.int32)
        padded[: len(gaps)] = gaps
        states, table, standing = self._advance(search, (padded, np.int32(len(gaps))), states)
        return states, rows.take(transfer.fetch(table), np.s_[:, : len(gaps)]), standing

    def _lower_generations(self) -> Lowered:
        by_run = self._layout.by_run
        return self._lower(pieces.ADVANCE, self._states, (self._layout.of_states, by_run, by_run))

    def _over_runs(self, piece: Piece) -> OverRuns:
        return lambda common, own: devices.over_runs(
            functools.partial(piece.for_one_run, common), own, self._layout.vectorized
        )

    def _lower(self, piece: Piece, each: Any, made: Any) -> Lowered:
        layout, over_runs = self._layout, self._over_runs(piece)

        def on_all_devices(search: Search, shared: Any, each: Any) -> Any:
            on_one_device = functools.partial(over_runs, (search, shared))
            if layout.split == "runs" and layout.mesh.size > 1:
                return devices.shard(on_one_device, layout.mesh, layout.by_run.spec)(each)
            return on_one_device(each)

        given = layout.by_run if piece.method is Search.start else layout.of_states
        return jax.jit(
            on_all_devices,
            in_shardings=(layout.everywhere, layout.everywhere, given),
            out_shardings=made,
            compiler_options=layout.compiler_options,
        ).lower(self._search, piece.shared, each)


class FusedProgram(Program):
    """Each piece is one launch of a kernel."""

    def __init__(self, search: Search, layout: Layout, forced: bool) -> None:
        card = fusing.card_for(layout)
        kernels = fusing.translate(search, card.model, layout.depth, forced)
        methods = Search.start, Search.advance, Search.finish
        self._kernels = dict(zip(methods, fusing.load(kernels, card), strict=True))
        self.pace = 0.5 / kernels.advance.cost.seconds(card.model, layout.depth)
        super().__init__(search, layout)

    def _over_runs(self, piece: Piece) -> OverRuns:
        return self._kernels[piece.method]


class QueuedProgram(Program):
    """For an accelerator, on which a loop of unknown length waits for the host at every turn.

    The host queues a whole chunk of generations and rows, and waits once. There is one program for
    a generation: XLA rounds differently in loops of other lengths, so chunks would change a result.
    """

    def __init__(self, search: Search, layout: Layout) -> None:
        super().__init__(search, layout)
        self.step = self._advance
        self.row = self._lower(pieces.ROW, self._states, layout.by_run).compile()
        one = jax.tree.map(lambda a: jax.ShapeDtypeStruct(a.shape[1:], a.dtype), self._states)
        self._names = list(jax.eval_shape(Piece(Search.row).for_one_run, (search, ()), one))

    def advance(self, search: Search, gaps: np.ndarray, states: Any) -> Advanced:
        recorded = []
        for gap in gaps:
            for _ in range(gap):
                states = self.step(search, (), states)
            recorded.append(self.row(search, (), states))
        table = np.stack(transfer.fetch(recorded), axis=-1).swapaxes(0, 1)
        return states, dict(zip(self._names, table, strict=True)), None

    def _lower_generations(self) -> Lowered:
        return self._lower(pieces.STEP, self._states, self._layout.of_states)


def compile_program(search: Search, layout: Layout, fused: bool | None) -> Program:
    """Return the program for a share of the runs. Searches of one structure get the same one."""
    leaves, structure = jax.tree.flatten(pieces.shapes_of(search))
    objective = fingerprint(search.task, search.ga.space)
    return _compile(structure, tuple(leaves), layout, fused, jax.config.jax_enable_x64, objective)


@functools.lru_cache(maxsize=64)
def _compile(structure: Any, shapes: Any, layout: Layout, fused: bool | None, *_: Any) -> Program:
    search = jax.tree.unflatten(structure, shapes)
    if fused or fused is None:
        try:
            return FusedProgram(search, layout, forced=bool(fused))
        except kernel.Unfusable as cause:
            if fused:
                raise ValueError(f"fused=True, but {cause}") from None
    if layout.vectorized and search.goal is None:
        return QueuedProgram(search, layout)
    return Program(search, layout)
