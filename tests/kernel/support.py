"""Comparing a function as a kernel with the same function on XLA."""

import jax
import jax.numpy as jnp
import numpy as np

from jaxga import kernel


def real_card():
    return kernel.card_of(jax.devices()[:1]) if jax.default_backend() == "gpu" else None


def first(batch):
    return jax.tree.map(lambda leaf: leaf[0], batch)


def as_kernel(function, common, own, card):
    """Return the function as a kernel with a block for each row of `own`."""
    translated = kernel.translate(function, common, first(own), card.model, blocks=1)
    return jax.jit(kernel.over_blocks(translated, card))


def on_xla(function, common, own):
    with jax.default_device(jax.devices("cpu")[0]):
        return jax.jit(lambda common, own: jax.lax.map(lambda row: function(common, row), own))(
            *jax.device_get((common, own))
        )


def assert_agree(made, expected, rtol=1e-5, atol=0):
    """Integers must be equal, and floats equal to rounding, with the same NaNs and infinities."""

    def compare(path, ours, theirs):
        name = jax.tree_util.keystr(path)
        assert (ours.shape, ours.dtype) == (theirs.shape, theirs.dtype), name
        if jnp.issubdtype(ours.dtype, jnp.floating):
            ours, theirs = (np.asarray(side).astype(float) for side in (ours, theirs))
            np.testing.assert_allclose(ours, theirs, rtol, atol, err_msg=name)
        else:
            np.testing.assert_array_equal(ours, theirs, err_msg=name)

    jax.tree.map_with_path(compare, made, expected)


def check(card, function, *arguments, **tolerances):
    """Check `function(*row)` for each row of the arguments."""

    def of_row(_, row):
        return function(*row)

    made = as_kernel(of_row, (), arguments, card)((), arguments)
    assert_agree(made, on_xla(of_row, (), arguments), **tolerances)
