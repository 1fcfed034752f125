"""Compiling a search for a share of its runs."""

import functools
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
from jax.stages import Compiled
from jax.tree_util import Partial

from jaxga.base import devices, random
from jaxga.running.compiled.fingerprint import fingerprint
from jaxga.running.compiled.layout import Layout
from jaxga.running.recorder import MOST_ROWS
from jaxga.running.search import Search
from jaxga.running.transfer import with_keys, without_keys


class Program(NamedTuple):
    """The methods of `Search`, compiled over a leading axis of runs, with keys as plain words.

    `scratch` is the bytes that a call needs on a device, and `held` those it takes and returns.
    `state_bytes` is the size of one run's state.
    """

    start: Compiled
    advance: Compiled
    finish: Compiled
    scratch: int
    held: int
    state_bytes: int


def compile_program(search: Search, layout: Layout) -> Program:
    """Return the program for a share of the runs. Searches of one structure get the same one."""
    leaves, structure = jax.tree.flatten(without_keys(search))
    types = tuple((t.shape, t.dtype, t.weak_type) for t in map(jax.typeof, leaves))
    objective = fingerprint(search.task, search.ga.space)
    return _compile(structure, types, layout, jax.config.jax_enable_x64, objective)


def traced_afresh(search: Search) -> Search:
    """Return the search with a function that JAX has never seen, so that it reuses no old trace."""
    fresh = Partial(lambda function, *given: function(*given), search.task.function)
    return search.replace(task=search.task.replace(function=fresh))


@functools.lru_cache(maxsize=64)
def _compile(structure: Any, types: Any, layout: Layout, *_: Any) -> Program:
    shapes = [jax.ShapeDtypeStruct(shape, dtype, weak_type=weak) for shape, dtype, weak in types]
    search = jax.tree.unflatten(structure, shapes)
    by_run, of_states = layout.by_run, layout.of_states

    def lower(method: Callable[..., Any], shared: Any, each: Any, given: Any, made: Any) -> Any:
        def over_runs(search: Search, shared: Any, each: Any) -> Any:
            search, shared, each = with_keys((search, shared, each))
            one_run = functools.partial(method, traced_afresh(search), *shared)

            def on_one_device(each: Any) -> Any:
                return devices.over_runs(one_run, each, layout.vectorized)

            if layout.split == "runs" and layout.mesh.size > 1:
                return without_keys(devices.shard(on_one_device, layout.mesh, by_run.spec)(each))
            return without_keys(on_one_device(each))

        return jax.jit(
            over_runs,
            in_shardings=(layout.everywhere, layout.everywhere, given),
            out_shardings=made,
            compiler_options=layout.compiler_options,
        ).lower(search, shared, each)

    def integers(*shape: int) -> jax.ShapeDtypeStruct:
        return jax.ShapeDtypeStruct(shape, jnp.int32)

    key = jax.eval_shape(lambda: without_keys(random.as_key(0)))
    start = lower(Search.start, (key,), integers(layout.share), by_run, of_states)
    states, gaps = start.out_info, (integers(MOST_ROWS), integers())
    with ThreadPoolExecutor() as pool:  # XLA compiles one piece while Python traces the next
        compiling = [pool.submit(start.compile)]
        advance = lower(Search.advance, gaps, states, of_states, (of_states, by_run, by_run))
        compiling.append(pool.submit(advance.compile))
        compiling.append(pool.submit(lower(Search.finish, (), states, of_states, by_run).compile))
    first, second, third = pieces = [piece.result() for piece in compiling]
    needs = [piece.memory_analysis() for piece in pieces]
    scratch = max(need.temp_size_in_bytes for need in needs)
    held = max(need.argument_size_in_bytes + need.output_size_in_bytes for need in needs)
    state_bytes = sum(leaf.size * leaf.dtype.itemsize for leaf in jax.tree.leaves(states))
    return Program(first, second, third, scratch, held, state_bytes // layout.share)
