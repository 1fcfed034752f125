"""Whether a search fits in memory."""

import math
from typing import Any

import jax
import numpy as np
import psutil
from tqdm import tqdm

from jaxga.base import devices, random
from jaxga.engine.algorithm import Algorithm
from jaxga.running import transfer
from jaxga.spaces import Space

_COPIES_ON_THE_HOST = 3  # the states before a chunk and after it, and a checkpoint or the result
_USABLE_SHARE = 0.9  # of an accelerator's memory, which fragments


def on_host() -> int:
    return psutil.virtual_memory().total


def on_device() -> int:
    """Return the bytes that one device has free."""
    stats = devices.local().memory_stats() or {}
    if "bytes_limit" not in stats:
        return on_host()
    # Processes must plan alike, so several cannot go by what one of them has in use.
    in_use = stats["bytes_in_use"] if transfer.process_count() == 1 else 0
    return int(_USABLE_SHARE * (stats["bytes_limit"] - in_use))


def device_is_half_free() -> bool:
    stats = devices.local().memory_stats() or {}
    return 2 * stats.get("bytes_in_use", 0) <= stats.get("bytes_limit", 0)


def least_for_one_run(ga: Algorithm) -> int:
    """Return the bytes of two populations and the children on a device, with nothing compiled."""
    parts = math.gcd(len(devices.in_use()), ga.islands)
    return (2 * ga.population_size + ga.offspring) * _member_bytes(ga.space) // parts


def require_room(ga: Algorithm, runs: int) -> None:
    """Refuse at once what cannot fit even by the size of its populations."""
    require_room_for_one_run(least_for_one_run(ga))
    spare_on_host(runs, ga.population_size * _member_bytes(ga.space))


def spare_on_host(runs: int, bytes_each: int) -> int:
    """Return the bytes that the host has left beside the states of all runs, if they fit."""
    needed = _COPIES_ON_THE_HOST * runs * bytes_each
    if needed > on_host():
        raise MemoryError(
            f"the populations of {runs:,} runs need {_size(needed)}, and the host has "
            f"{_size(on_host())}. Make fewer runs at a time, with another key for each call"
        )
    return on_host() - needed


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
