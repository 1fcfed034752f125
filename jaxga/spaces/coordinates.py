"""A space of reals, or a pytree of such spaces, as one array of coordinates."""

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxga.spaces.real import Real
from jaxga.spaces.space import Genomes, Space


def box(space: Space) -> Real:
    """Return the one `Real` whose genomes are those of all the parts, side by side."""
    if isinstance(space, Real):
        return space
    limits = [
        [jnp.broadcast_to(limit, part.genes) for limit in part.limits]
        for part in space.parts
        if isinstance(part, Real)
    ]
    low, high = (jnp.concatenate(side) for side in zip(*limits, strict=True))
    return Real(low, high)


def joined(genomes: Genomes) -> Array:
    """Return genomes as rows of the space's `box`."""
    return jnp.concatenate(jax.tree.leaves(genomes), axis=-1)


def parted(space: Space, points: Array) -> Genomes:
    """Return rows of the space's `box` as genomes."""
    if isinstance(space, Real):
        return points
    return tuple(jnp.split(points, np.cumsum([part.genes for part in space.parts])[:-1], axis=-1))
