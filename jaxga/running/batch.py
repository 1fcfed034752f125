"""All runs of one algorithm: side by side on an accelerator, a share to each core on a CPU."""

import math
import os
from collections.abc import Callable
from concurrent.futures import Executor
from typing import Any

import jax
import numpy as np
from jax import Array

from jaxga.running.program import Layout, compile_program
from jaxga.running.recorder import MOST_ROWS, Columns
from jaxga.running.search import Search, decoded


def core_count() -> int:
    return os.cpu_count() or 1


def platform_of(array: Array) -> str:
    return next(iter(array.devices())).platform


def lay_out(runs: int, platform: str) -> Layout:
    if platform != "cpu":
        return Layout(runs, vectorized=True)
    cores = core_count()
    return Layout(math.ceil(runs / cores), vectorized=False, one_core=runs >= cores)


def _on_default_device(tree: Any) -> Any:
    """Return the tree with any data that the caller put elsewhere moved to where runs happen."""
    (device,) = jax.device_put(np.int32(0)).devices()

    def placed(leaf: Any) -> Any:
        elsewhere = isinstance(leaf, jax.Array) and leaf.devices() != {device}
        return jax.device_put(leaf, device) if elsewhere else leaf

    return jax.tree.map(placed, tree)


class Batch:
    """The states of some runs, and the compiled program that moves them on.

    On a CPU, runs one after another stay in cache and beat `vmap`, and XLA keeps so small a
    program on one core. So each thread of `pool` calls the same program on its share of the runs.
    """

    def __init__(self, search: Search, key: Array, runs: int, pool: Executor) -> None:
        search, key = _on_default_device((search, key))
        layout = lay_out(runs, platform_of(key))
        self._program, share = compile_program(search, layout), layout.share
        self.search, self._key = search, key
        self._runs, self._pool = runs, pool
        # The last share is filled up with further runs, whose results are dropped.
        self._shares: list[Any] = [
            np.arange(first, first + share, dtype=np.int32) for first in range(0, runs, share)
        ]

    def start(self) -> None:
        self._shares = self._on_each_share(self._program.start, self._key)

    def advance(self, gaps: np.ndarray) -> Columns:
        padded = np.zeros(MOST_ROWS, np.int32)
        padded[: len(gaps)] = gaps
        moved = self._on_each_share(self._program.advance, padded, np.int32(len(gaps)))
        self._shares = [states for states, _ in moved]
        columns = self._gather([rows for _, rows in moved])
        return {name: column[:, : len(gaps)] for name, column in columns.items()}

    def finish(self) -> dict[str, Any]:
        return decoded(self.search, self._gather(self._on_each_share(self._program.finish)))

    def _on_each_share(self, piece: Callable[..., Any], *arguments: Any) -> list[Any]:
        x64 = jax.config.jax_enable_x64

        def work(share: Any) -> Any:
            with jax.enable_x64(x64):  # the caller's setting is thread-local
                return jax.block_until_ready(piece(self.search, *arguments, share))

        return list(self._pool.map(work, self._shares))

    def _gather(self, shares: list[Any]) -> Any:
        return jax.tree.map(lambda *parts: np.concatenate(parts)[: self._runs], *shares)
