"""Compiling a search for a share of its runs."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

import jax
import jax.numpy as jnp
from jax import lax
from jax.tree_util import Partial

from jaxga.base import random
from jaxga.ga import Info
from jaxga.running.fingerprint import fingerprint
from jaxga.running.recorder import MOST_ROWS
from jaxga.running.search import Search
from jaxga.state import State

# XLA stops at 256-bit vectors unless told otherwise; a CPU without wider ones ignores this.
_CPU_OPTIONS = {"xla_cpu_prefer_vector_width": 512}
_ONE_CORE_OPTIONS = {"xla_disable_hlo_passes": "cpu-parallel-task-assigner"}


@dataclass(frozen=True)
class Layout:
    """How runs are laid out on the hardware.

    Attributes:
        share: How many runs one call of the program takes.
        vectorized: Whether they run side by side, for an accelerator, or one after another.
        one_core: Whether every core has a share of its own, so that none can help another.
    """

    share: int
    vectorized: bool
    one_core: bool = False

    @property
    def compiler_options(self) -> dict[str, Any]:
        if self.vectorized:
            return {}
        return _CPU_OPTIONS | (_ONE_CORE_OPTIONS if self.one_core else {})


@dataclass(frozen=True)
class Program:
    """The methods of `Search`, compiled over a leading axis of runs."""

    start: Callable[..., State]
    advance: Callable[..., tuple[State, Info]]
    finish: Callable[..., dict[str, Any]]


def compile_program(search: Search, layout: Layout) -> Program:
    """Return the program for a share of the runs. Searches of one structure get the same one."""
    leaves, structure = jax.tree.flatten(search)
    types = tuple(jax.typeof(leaf) for leaf in leaves)
    settings = jax.config.jax_enable_x64, jax.config.jax_default_device
    objective = fingerprint(search.task, search.ga.space)
    return _compile(structure, types, layout, settings, objective)


@functools.lru_cache(maxsize=64)
def _compile(structure: Any, types: Any, layout: Layout, *_: Any) -> Program:
    shapes = [jax.ShapeDtypeStruct(t.shape, t.dtype, weak_type=t.weak_type) for t in types]
    search = jax.tree.unflatten(structure, shapes)

    def lower(method: Callable[..., Any], *arguments: Any) -> Any:
        def over_runs(search: Search, *arguments: Any) -> Any:
            # A function that JAX has never seen, so that no earlier trace of the task is reused.
            fresh = Partial(lambda function, *given: function(*given), search.task.function)
            search = search.replace(task=search.task.replace(function=fresh))
            one_run = functools.partial(method, search, *arguments[:-1])
            runs = arguments[-1]
            return jax.vmap(one_run)(runs) if layout.vectorized else lax.map(one_run, runs)

        return jax.jit(over_runs, compiler_options=layout.compiler_options).lower(
            search, *arguments
        )

    def integers(*shape: int) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(shape, jnp.int32)

    start = lower(Search.start, jax.eval_shape(lambda: random.as_key(0)), integers(layout.share))
    states = start.out_info
    with ThreadPoolExecutor() as pool:  # XLA compiles one piece while Python traces the next
        pieces = [
            pool.submit(start.compile),
            pool.submit(lower(Search.advance, integers(MOST_ROWS), integers(), states).compile),
            pool.submit(lower(Search.finish, states).compile),
        ]
    return Program(*(piece.result() for piece in pieces))
