"""Calls, conditions and loops."""

import functools
from collections.abc import Sequence
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax
from jax.extend.core import jaxpr_as_fun, jaxprs_in_params

from jaxga.base.tracing import scan_counts
from jaxga.kernel import scalars
from jaxga.kernel.builder import Builder, Call, Rule, unplaced
from jaxga.kernel.graph import Branch, Constant, Loop, Region, Value
from jaxga.kernel.primitives.rewriting import in_jax

_CALLS = "jit call closed_call remat2 custom_jvp_call custom_vjp_call eval_jaxpr"
# Unrolled, the turns of a short scan such as a binary search need no barriers between them.
_MOST_UNROLLED_TURNS, _MOST_UNROLLED_EQUATIONS = 12, 400


def _call(graph: Builder, call: Call) -> list[Value]:
    return graph.inline(call.params.get("jaxpr") or call.params["call_jaxpr"], call.operands)


def _platform_index(graph: Builder, call: Call) -> Value:
    platforms = call.params["platforms"]
    fitting = (i for i, names in enumerate(platforms) if not names or {"cuda", "gpu"} & {*names})
    return graph.constant(next(fitting), scalars.INT32)


def _cond(graph: Builder, call: Call) -> Sequence[Value]:
    (which, *operands), branches = call.operands, call.params["branches"]
    if isinstance(which.node.operation, Constant):
        return graph.inline(branches[int(which.node.operation.value)], operands)
    cases = [graph.region(functools.partial(graph.inline, b, operands)) for b in branches]
    results = [(aval.size, scalars.element_type(aval.dtype)) for aval in call.made]
    return graph.add(Branch(tuple(cases)), [which], *results)


def _while(graph: Builder, call: Call) -> Sequence[Value]:
    if call.params["cond_jaxpr"].out_avals[0].shape:
        return in_jax(_while_any)(graph, call)
    for_test, for_body, first = _while_operands(call.operands, **call.params)
    loop = Loop(Region(), Region())
    node = unplaced(loop, first, *[(value.size, value.dtype) for value in first])
    loop.test, loop.body = (
        graph.region(functools.partial(graph.inline, call.params[name], [*own, *node.results]))
        for name, own in (("cond_jaxpr", for_test), ("body_jaxpr", for_body))
    )
    graph.place(node)
    return node.results


def _while_operands(
    operands: Sequence[Any], *, cond_nconsts: int, body_nconsts: int, **_: Any
) -> tuple[Sequence[Any], ...]:
    fixed = cond_nconsts + body_nconsts
    return operands[:cond_nconsts], operands[cond_nconsts:fixed], operands[fixed:]


def _while_any(*operands: Array, **params: Any) -> list[Array]:
    """A loop under `vmap`: it goes on while any lane does, and the others stand still."""
    for_test, for_body, first = _while_operands(operands, **params)

    def going(carry: list[Array]) -> Array:
        return jaxpr_as_fun(params["cond_jaxpr"])(*for_test, *carry)[0]

    def turn(carry: list[Array]) -> list[Array]:
        lanes, moved = going(carry), jaxpr_as_fun(params["body_jaxpr"])(*for_body, *carry)
        return [
            lax.select(lax.broadcast_in_dim(lanes, old.shape, range(lanes.ndim)), new, old)
            for new, old in zip(moved, carry, strict=True)
        ]

    return lax.while_loop(lambda carry: going(carry).any(), turn, list(first))


def _scan(*operands: Array, jaxpr: Any, length: int, reverse: bool, **params: Any) -> list[Array]:
    fixed, carried = scan_counts(params)
    shared, first, rows = operands[:fixed], operands[fixed:][:carried], operands[fixed + carried :]
    empty = [jnp.zeros((length, *aval.shape), aval.dtype) for aval in jaxpr.out_avals[carried:]]

    def turn(carry: tuple[Any, list[Array], list[Array]]) -> tuple[Any, list[Array], list[Array]]:
        count, state, stacks = carry
        place = length - 1 - count if reverse else count
        own = [
            lax.dynamic_index_in_dim(x, place, 0, False, allow_negative_indices=False) for x in rows
        ]
        made = jaxpr_as_fun(jaxpr)(*shared, *state, *own)
        stacks = [
            lax.dynamic_update_index_in_dim(stack, row, place, 0, allow_negative_indices=False)
            for stack, row in zip(stacks, made[carried:], strict=True)
        ]
        return count + 1, made[:carried], stacks

    carry = np.int32(0), list(first), empty
    if length <= _MOST_UNROLLED_TURNS and length * _equations(jaxpr) <= _MOST_UNROLLED_EQUATIONS:
        for _ in range(length):
            carry = turn(carry)
    elif length:
        carry = lax.while_loop(lambda carry: carry[0] < length, turn, carry)
    return [*carry[1], *carry[2]]


def _equations(jaxpr: Any) -> int:
    nested = (inner for eqn in jaxpr.eqns for inner in jaxprs_in_params(eqn.params))
    return len(jaxpr.eqns) + sum(map(_equations, nested))


RULES: dict[str, Rule] = dict.fromkeys(_CALLS.split(), _call)
RULES |= {
    "platform_index": _platform_index,
    "call_hi_primitive": lambda graph, call: in_jax(call.primitive.to_lojax)(graph, call),
    "cond": _cond,
    "while": _while,
    "scan": in_jax(_scan),
}
