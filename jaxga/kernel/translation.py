"""From a JAX function to the source of a kernel: the compiler's passes, in order."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import jax

from jaxga.kernel import barriers, copies, emission, memory, pruning
from jaxga.kernel.builder import Builder
from jaxga.kernel.cost import Cost
from jaxga.kernel.graph import Unfusable, Value
from jaxga.kernel.models import Model
from jaxga.kernel.primitives import RULES
from jaxga.kernel.stages import Stages

_MOST_POINTERS = 512  # a kernel's parameters have 4 kB


@dataclass(frozen=True, eq=False)
class Kernel:
    """A function of `(common, own)` as CUDA source, in which each block has its `own` arguments.

    Attributes:
        threads: In each block.
        shared_bytes: Of shared memory for each block.
        workspace_bytes: Of global memory for each block, for what does not fit in that.
        data: The arrays that the function closes over.
        inputs: Which of the leaves of `(common, own, data)` the kernel takes, in order.
        results: The shapes of what one block returns. The kernel fills those that are not empty.
    """

    source: str
    threads: int
    shared_bytes: int
    workspace_bytes: int
    cost: Cost
    data: tuple[Any, ...]
    inputs: tuple[int, ...]
    results: Any


def translate(
    function: Callable[[Any, Any], Any], common: Any, own: Any, model: Model, blocks: int
) -> Kernel:
    """Return the kernel for so many blocks, or raise `Unfusable`. Shapes will do for arguments."""
    traced, results = jax.make_jaxpr(function, return_shape=True)(common, own)
    if traced.effects:
        raise Unfusable("it calls back to Python")
    try:
        return _compiled(traced, results, len(jax.tree.leaves(common)), model, blocks)
    except Unfusable:
        raise
    except Exception as error:  # a new JAX may give a primitive a form that no rule expects
        raise Unfusable(f"the translation failed ({type(error).__name__}: {error})") from error


def _compiled(traced: Any, results: Any, common: int, model: Model, blocks: int) -> Kernel:
    given = traced.in_avals
    graph = Builder(RULES, len(given))

    def build() -> list[Value]:
        arguments = [graph.argument(place, aval) for place, aval in enumerate(given)]
        made = zip(graph.inline(traced, arguments), traced.out_avals, strict=True)
        return [value for value, aval in made if aval.size]

    root = graph.region(build)
    pruning.prune(root)
    stages = Stages(root)
    if len(stages.inputs) + len(stages.outputs) >= _MOST_POINTERS:
        raise Unfusable(f"it has {_MOST_POINTERS} arrays or more as arguments and results")
    stages.steps = barriers.with_barriers(copies.without_copies(stages.steps))
    shared, workspace = memory.plan(stages.steps, model.shared_bytes)
    cost = Cost.of(stages.steps)
    threads = cost.threads(model, blocks)
    return Kernel(
        source=emission.source(stages, range(common, len(given)), shared, workspace, threads),
        threads=threads,
        shared_bytes=shared.bytes,
        workspace_bytes=workspace.bytes,
        cost=cost,
        data=tuple(graph.data),
        inputs=tuple(stages.inputs.values()),
        results=results,
    )
