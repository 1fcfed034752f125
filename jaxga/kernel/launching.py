"""A kernel as a function that JAX can trace, so that XLA provides its buffers and its stream."""

from collections.abc import Callable
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax.experimental.buffer_callback import buffer_callback

from jaxga.kernel.card import Card
from jaxga.kernel.translation import Kernel


def over_blocks(kernel: Kernel, card: Card) -> Callable[[Any, Any], Any]:
    """Return the kernel's function, mapped over the first axis of its `own` arguments."""
    launch = card.load(kernel)
    results, structure = jax.tree.flatten(kernel.results)

    def mapped(common: Any, own: Any) -> Any:
        blocks, leaves = len(jax.tree.leaves(own)[0]), jax.tree.leaves((common, own, kernel.data))
        shapes = [jax.ShapeDtypeStruct((blocks, *one.shape), one.dtype) for one in results]
        workspace = jax.ShapeDtypeStruct((blocks, max(kernel.workspace_bytes, 1)), np.uint8)

        def call(context: Any, outputs: list[Any], *inputs: Any) -> None:
            launch(context, [*inputs, *outputs], blocks)

        wanted = [*(shape for shape in shapes if shape.size), workspace]
        filled = iter(buffer_callback(call, wanted)(*(_words(leaves[i]) for i in kernel.inputs)))
        return structure.unflatten(next(filled) if s.size else jnp.zeros_like(s) for s in shapes)

    return mapped


def _words(leaf: Any) -> jax.Array:
    leaf = jnp.asarray(leaf)
    return jax.random.key_data(leaf) if jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key) else leaf
