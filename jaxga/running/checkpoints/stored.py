"""The arrays of a checkpoint: which there are, their names, and the shapes that they must have."""

from collections.abc import Callable
from typing import Any

import jax
import numpy as np

from jaxga.running.checkpoints.archive import Arrays
from jaxga.running.driver import Progress
from jaxga.running.recorder import Recorder
from jaxga.running.runs import DrivenRuns, Runs

_MOST_WITNESSES = 8


def arrays_of(runs: Runs, progress: Progress) -> dict[str, Any]:
    """Return all that there is to store of one algorithm's runs."""
    if progress.generation < 0:
        return {}
    arrays = {"state": runs.gather(progress.states), "history": progress.recorder.columns}
    if isinstance(runs, DrivenRuns):
        genomes, outcomes = runs.witnesses(arrays["state"])
        arrays["witnesses"] = {"genomes": genomes, "outcomes": outcomes}
    return arrays


def named(entries: list[dict[str, Any]]) -> Arrays:
    return {_name(path): leaf for path, leaf in jax.tree.leaves_with_path(entries)}


def taken(arrays: Arrays, index: int, runs: Runs, generation: int) -> dict[str, Any]:
    """Undo `named` for one entry, removing its arrays. Raise if any is not what the runs need."""
    if generation < 0 and not isinstance(runs, DrivenRuns):
        return {}
    state, row = runs.shapes(any(name.endswith("/scores/violations") for name in arrays))
    recorded = len(Recorder().due(generation))
    wanted = {
        "state": _reshaped(state, lambda shape: (runs.count, *shape)),
        "history": _reshaped(row, lambda _: (runs.count, recorded)),
    }
    if isinstance(runs, DrivenRuns):
        count = min(len(arrays[f"{index}/witnesses/outcomes"]), _MOST_WITNESSES)
        with jax.enable_x64(runs.precision == "float64"):
            genomes = jax.eval_shape(lambda state: state.evaluated()[0].genomes, state)
        wanted["witnesses"] = {
            "genomes": _reshaped(genomes, lambda shape: (count, shape[-1])),
            "outcomes": _reshaped(row["best"], lambda _: (count, 2)),
        }

    def take(path: Any, like: Any) -> np.ndarray:
        name = f"{index}/{_name(path)}"
        array = arrays.pop(name)
        if array.dtype.kind == "V" and array.dtype.itemsize == like.dtype.itemsize:
            array = array.view(like.dtype)  # NumPy stores bfloat16 as raw bytes
        if (array.shape, array.dtype) != (like.shape, like.dtype):
            raise ValueError(
                f"{name} is {array.dtype} {array.shape}, not {like.dtype} {like.shape}"
            )
        return array

    return jax.tree.map_with_path(take, wanted)


def _reshaped(shapes: Any, change: Callable[[tuple[int, ...]], tuple[int, ...]]) -> Any:
    return jax.tree.map(lambda leaf: jax.ShapeDtypeStruct(change(leaf.shape), leaf.dtype), shapes)


def _name(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator="/")
