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
    structure: Any
    results, structure = jax.tree.flatten(kernel.results)

    def mapped(common: Any, own: Any) -> Any:
        blocks, leaves = len(jax.tree.leaves(own)[0]), jax.tree.leaves((common, own, kernel.data))
        shapes = [jax.ShapeDtypeStruct((blocks, *one.shape), _plain(one.dtype)) for one in results]
        workspace = jax.ShapeDtypeStruct((blocks, max(kernel.workspace_bytes, 1)), np.uint8)

        def call(context: Any, outputs: list[Any], *inputs: Any) -> None:
            launch(context, [*inputs, *outputs], blocks)

        wanted = [*(shape for shape in shapes if shape.size), workspace]
        filled = iter(buffer_callback(call, wanted)(*(_words(leaves[i]) for i in kernel.inputs)))
        made = (next(filled) if shape.size else jnp.zeros_like(shape) for shape in shapes)
        return structure.unflatten(x.view(one.dtype) for x, one in zip(made, results, strict=True))

    return mapped


def _words(leaf: Any) -> jax.Array:
    leaf = jnp.asarray(leaf)
    if jnp.issubdtype(leaf.dtype, jax.dtypes.prng_key):
        return jax.random.key_data(leaf)
    return leaf.view(_plain(leaf.dtype))


def _plain(dtype: np.dtype) -> np.dtype:
    """A buffer tells its address only if NumPy has a name for its type."""
    return np.dtype(np.uint16) if dtype == jnp.bfloat16 else dtype
