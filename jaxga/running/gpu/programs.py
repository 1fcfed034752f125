"""The programs of an accelerator, and the choice among all programs."""

import functools
from collections.abc import Hashable
from typing import Any

import jax
import numpy as np
from jax.stages import Lowered

from jaxga.base import devices, transfer
from jaxga.base.functions import Reading
from jaxga.engine.search import Search
from jaxga.kernel import Unfusable
from jaxga.running.gpu import fusing
from jaxga.running.layout import Layout
from jaxga.running.program import Piece, Program
from jaxga.running.runs import Advanced


class FusedProgram(Program):
    """Each piece is one launch of a CUDA kernel."""

    def __init__(self, reading: Reading, layout: Layout, forced: bool) -> None:
        card = fusing.card_for(layout)
        kernels = fusing.translate(reading, card.model, layout.depth, forced, layout.rows)
        methods = Search.start, Search.advance, Search.finish
        self._kernels = dict(zip(methods, fusing.load(kernels, card), strict=True))
        self.pace = 0.5 / kernels.advance.cost.seconds(card.model, layout.depth)
        super().__init__(reading, layout)

    def _over_runs(self, piece: Piece, common: Any, own: Any) -> Any:
        return self._kernels[piece.method](common, own)


class QueuedProgram(Program):
    """For XLA on an accelerator, where a loop of unknown length waits for the host at every turn.

    The host queues a whole chunk of generations and rows, and waits once. There is one program for
    a generation: XLA fuses it differently in loops of other lengths, so chunks would show.
    """

    def __init__(self, reading: Reading, layout: Layout) -> None:
        super().__init__(reading, layout)
        self.step = self.ready()._advance
        self.row = self._lower(Piece(Search.columns), self._states, layout.by_run).compile()
        one = jax.tree.map(lambda a: jax.ShapeDtypeStruct(a.shape[1:], a.dtype), self._states)
        self._names = list(jax.eval_shape(Piece(Search.row).for_one_run, (reading, ()), one))

    def advance(self, reading: Reading, gaps: np.ndarray, states: Any) -> Advanced:
        recorded = []
        for gap in gaps:
            for _ in range(gap):
                states = self.step(reading, (), states)
            recorded.append(self.row(reading, (), states))
        table = np.stack(transfer.fetch(recorded), axis=-1).swapaxes(0, 1)
        return states, dict(zip(self._names, table, strict=True)), None

    def _lower_generations(self) -> Lowered:
        return self._lower(Piece(Search.step), self._states, self._layout.of_states)


def program_for(reading: Reading, layout: Layout, fused: bool | None) -> Program:
    """Return the program for a share of the runs. Searches of one structure get the same one."""
    shapes, structure = jax.tree.flatten(transfer.shapes_of(reading))
    build = compiled if reading.comparable else compiled.__wrapped__
    options = devices.compiler_options(layout.mesh, layout.one_core)
    return build(
        structure, tuple(shapes), layout, fused, jax.config.jax_enable_x64, *options.items()
    )


@functools.lru_cache(maxsize=64)
def compiled(
    structure: Any, shapes: Any, layout: Layout, fused: bool | None, *_: Hashable
) -> Program:
    reading = structure.unflatten(shapes)
    if fused or fused is None:
        try:
            return FusedProgram(reading, layout, forced=bool(fused))
        except Unfusable as cause:
            if fused:
                raise ValueError(f"fused=True, but {cause}") from None
    queued = layout.vectorized and reading.arguments[0].goal is None
    return (QueuedProgram if queued else Program)(reading, layout)
