"""How the runs of one algorithm are laid out on cores and devices."""

import math
import os
from dataclasses import dataclass
from typing import Any

from jax.sharding import Mesh, NamedSharding, PartitionSpec

from jaxga.base import devices
from jaxga.running import memory, transfer
from jaxga.running.search import Search

# XLA stops at 256-bit vectors unless told otherwise; a CPU without wider ones ignores this.
_CPU_OPTIONS = {"xla_cpu_prefer_vector_width": 512}
_ONE_CORE_OPTIONS = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}
# No float atomics, and no matrix product whose method is chosen by a timing.
_GPU_OPTIONS = {
    "xla_gpu_exclude_nondeterministic_ops": True,
    "xla_gpu_autotune_level": 0,
    "xla_gpu_enable_triton_gemm": False,
}
_LARGE_RUN = 2**22  # bytes at which a call of its own costs less than a copy into a stack of runs


@dataclass(frozen=True)
class Layout:
    """What one call of a compiled program does.

    Attributes:
        mesh: The devices that it runs on.
        split: What they divide among them: `"runs"`, `"islands"` or `"evaluations"`.
        depth: How many runs each device takes.
        vectorized: Whether those run side by side, for an accelerator, or one after another.
        one_core: Whether every core has a call of its own, so that none can help another.
    """

    mesh: Mesh
    split: str
    depth: int
    vectorized: bool
    one_core: bool = False

    @property
    def share(self) -> int:
        """How many runs one call takes."""
        return self.depth * (self.mesh.size if self.split == "runs" else 1)

    @property
    def threaded(self) -> bool:
        """Whether several calls run at once, each on a thread."""
        return not self.vectorized and self.mesh.size == 1

    @property
    def everywhere(self) -> NamedSharding:
        return NamedSharding(self.mesh, PartitionSpec())

    @property
    def by_run(self) -> NamedSharding:
        """The sharding of an array with a leading axis of runs."""
        spec = PartitionSpec(devices.AXIS if self.split == "runs" else None)
        return NamedSharding(self.mesh, spec)

    @property
    def of_states(self) -> NamedSharding:
        if self.split == "islands":
            return NamedSharding(self.mesh, PartitionSpec(None, devices.AXIS))
        return self.by_run

    @property
    def compiler_options(self) -> dict[str, Any]:
        if self.vectorized:
            return _GPU_OPTIONS if self.mesh.devices.flat[0].platform == "gpu" else {}
        return _CPU_OPTIONS | (_ONE_CORE_OPTIONS if self.one_core else {})


def core_count() -> int:
    return os.cpu_count() or 1


def lay_out(search: Search, runs: int) -> Layout:
    """Return the layout that uses all the hardware, and may yet prove too large for it."""
    available, split, parts = devices.in_use(), "runs", None
    if len(available) > 1 and search.ga.islands > 1:
        split, parts = "islands", search.ga.islands
    elif len(available) > 1 and search.task.sharded:
        split = "evaluations"
    elif transfer.process_count() == 1:
        available = available[:runs]
    mesh = devices.mesh_of(available, parts)
    depth = math.ceil(runs / mesh.size) if split == "runs" else runs
    least = memory.least_for_one_run(search.ga)
    if devices.accelerated():
        room = memory.on_device() // least
        return Layout(mesh, split, in_even_waves(depth, room), vectorized=True)
    if mesh.size > 1:
        return Layout(mesh, split, depth, vectorized=False)
    cores = core_count()
    depth = 1 if least > _LARGE_RUN else math.ceil(runs / cores)
    return Layout(mesh, split, depth, vectorized=False, one_core=runs >= cores)


def in_even_waves(runs: int, room: int) -> int:
    """Return the size of the fewest waves of at most `room` runs that hold them all."""
    return math.ceil(runs / math.ceil(runs / max(room, 1)))
