"""Whether a search fits in memory."""

import math
from typing import Any

import jax
import numpy as np
import psutil
from tqdm import tqdm

from jaxga.base import devices, random
from jaxga.engine.algorithm import Algorithm
from jaxga.spaces import Space

COPIES_ON_THE_HOST = 3  # the states before a chunk and after it, or the last ones and the result


def on_host() -> int:
    return psutil.virtual_memory().total


def on_device() -> int:
    """Return the bytes that one device holds."""
    return (devices.local().memory_stats() or {}).get("bytes_limit", on_host())


def least_for_one_run(ga: Algorithm) -> int:
    """Return the bytes of two populations and the children on a device, with nothing compiled."""
    parts = math.gcd(len(devices.in_use()), ga.islands)
    return (2 * ga.population_size + ga.offspring) * _member_bytes(ga.space) // parts


def for_all_runs(ga: Algorithm, runs: int) -> int:
    """Return the bytes that the populations of all runs take on the host."""
    return COPIES_ON_THE_HOST * runs * ga.population_size * _member_bytes(ga.space)


def require_room(ga: Algorithm, runs: int) -> None:
    require_room_for_one_run(least_for_one_run(ga))
    if (needed := for_all_runs(ga, runs)) > on_host():
        raise MemoryError(
            f"the populations of {runs:,} runs need {_size(needed)}, and the host has "
            f"{_size(on_host())}. Make fewer runs at a time, with another key for each call"
        )


def require_room_for_one_run(needed: int) -> None:
    if needed > on_device():
        raise MemoryError(
            f"one run needs at least {_size(needed)}, and the device has {_size(on_device())}. "
            "Use a smaller population or, if it is the objective that needs the memory, "
            "jaxga.Chunked(objective, size)"
        )


def _member_bytes(space: Space) -> int:
    genome = jax.tree.leaves(_sample.eval_shape(space))
    return 8 + sum(leaf.size * np.dtype(leaf.dtype).itemsize for leaf in genome)


@jax.jit
def _sample(space: Space) -> Any:
    return space.sample(random.as_key(0), 1)


def _size(count: int) -> str:
    return tqdm.format_sizeof(count, "B")
