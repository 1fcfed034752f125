"""Rules that are written in JAX."""

import functools
from collections.abc import Callable
from typing import Any

import jax

from jaxga.kernel.builder import Builder, Call
from jaxga.kernel.graph import Value


def in_jax(function: Callable[..., Any]) -> Callable[[Builder, Call], list[Value]]:
    """Return the rule that translates `function(*operands, **params)` in a primitive's place."""

    def rule(graph: Builder, call: Call) -> list[Value]:
        shapes = [jax.ShapeDtypeStruct(aval.shape, aval.dtype) for aval in call.given]
        traced = jax.make_jaxpr(functools.partial(function, **call.params))(*shapes)
        wanted = [(aval.size, aval.dtype) for aval in call.made]
        assert [(aval.size, aval.dtype) for aval in traced.out_avals] == wanted, call.name
        return graph.inline(traced, call.operands)

    return rule
