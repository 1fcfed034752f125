"""The reals and integers of a space as one array of coordinates."""

import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxga.spaces.integer import Integer
from jaxga.spaces.real import Real
from jaxga.spaces.space import Genomes, Space

Numeric = Real | Integer


def numeric(space: Space) -> list[Numeric]:
    return [part for part in space.parts if isinstance(part, Numeric)]


def count(space: Space) -> int:
    return sum(part.genes for part in numeric(space))


def box(space: Space) -> Real:
    """Return the one `Real` whose genomes are the coordinates."""
    if isinstance(space, Real):
        return space
    limits = [
        [jnp.broadcast_to(limit, part.genes) for limit in _limits(part)] for part in numeric(space)
    ]
    low, high = (jnp.concatenate(side) for side in zip(*limits, strict=True))
    return Real(low, high)


def joined(space: Space, genomes: Genomes) -> Array:
    """Return genomes as rows of the space's `box`."""
    columns = [
        part.coordinates(own) if isinstance(part, Integer) else own
        for part, own in zip(space.parts, by_part(space, genomes), strict=True)
        if isinstance(part, Numeric)
    ]
    return jnp.concatenate(columns, axis=-1)


def parted(space: Space, points: Array, others: Genomes = None) -> Genomes:
    """Return rows of the space's `box` as genomes, with any other parts taken from `others`."""
    cuts = np.cumsum([part.genes for part in numeric(space)])[:-1]
    columns = iter(jnp.split(points, cuts, axis=-1))

    def genes(index: int, part: Space) -> Array:
        if not isinstance(part, Numeric):
            return others[index]
        return part.nearest(next(columns)) if isinstance(part, Integer) else next(columns)

    parts = tuple(genes(*pair) for pair in enumerate(space.parts))
    return parts[0] if space.parts[0] is space else parts


def grain(space: Space, point: Array) -> Array:
    """Return the distance from one value of each coordinate to the next: 0 for reals."""
    genomes = by_part(space, parted(space, point[None], [None] * len(space.parts)))
    gaps = [
        part.coordinates(own[0] + 0.5) - part.coordinates(own[0] - 0.5)
        if isinstance(part, Integer)
        else jnp.zeros(part.genes)
        for part, own in zip(space.parts, genomes, strict=True)
        if isinstance(part, Numeric)
    ]
    return jnp.concatenate(gaps)


def by_part(space: Space, genomes: Genomes) -> tuple[Array, ...]:
    return (genomes,) if space.parts[0] is space else genomes


def _limits(part: Numeric) -> tuple[Array, Array]:
    return part.extent if isinstance(part, Integer) else part.limits
