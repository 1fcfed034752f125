"""Telling whether an objective still computes what it did when it was compiled.

JAX keys its caches on a function's identity. After a global or a closed-over array changed, as
they do in a notebook, a cached program would minimise a function that no longer exists.
"""

import hashlib
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax
from jax.extend.core import Literal

from jaxga.base import checks, random, rows
from jaxga.objectives import Task
from jaxga.spaces import Space


def fingerprint(task: Task, space: Space) -> bytes:
    """Return a digest of the operations and constants that the objective traces to now."""
    fresh = jax.make_jaxpr(lambda *arguments: Task.score(*arguments))
    jaxpr = fresh(task, *_arguments.eval_shape(space))
    digest = hashlib.sha256(str(jaxpr).encode())
    for constant in _constants(jaxpr):
        require_host(constant)
        is_key = jnp.issubdtype(jax.typeof(constant).dtype, jax.dtypes.prng_key)
        digest.update(np.asarray(jax.random.key_data(constant) if is_key else constant).tobytes())
    return digest.digest()


def require_host(*values: Any) -> None:
    """Raise if a JAX transformation is tracing any of the values, or the caller itself."""
    if checks.is_traced(values, lax.add(0, 0)):
        raise TypeError(
            "minimize, maximize and compare run on the host; inside jit, vmap or scan, "
            "use ga.init and ga.run"
        )


@jax.jit
def _arguments(space: Space) -> tuple[Any, Any, Any]:
    key = random.as_key(0)
    return key, jnp.int32(0), rows.take(space.decode(space.sample(key, 1)), 0)


def _constants(jaxpr: Any) -> Iterator[Any]:
    """Yield the values that a jaxpr's text leaves out, from nested jaxprs too."""
    yield from getattr(jaxpr, "consts", ())
    for equation in jaxpr.eqns:
        yield from (operand.val for operand in equation.invars if isinstance(operand, Literal))
        for parameter in jax.tree.leaves(equation.params):
            if hasattr(parameter, "eqns"):
                yield from _constants(parameter)
