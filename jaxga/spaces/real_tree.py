"""Reals in the form of a pytree of arrays, such as a network's weights."""

import math
from functools import partial
from typing import Any, Self

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxga.base import checks
from jaxga.base.fusion import rounded
from jaxga.base.pytree import static
from jaxga.spaces import arguments
from jaxga.spaces.real import Real


class RealTree(Real):
    """One flat `Real` whose solutions are cut into a pytree. `Real.like` makes it."""

    structure: Any = static(default=None)
    shapes: tuple[tuple[int, ...], ...] = static(default=())
    dtypes: tuple[Any, ...] = static(default=())

    @classmethod
    def of(cls, params: Any, low: Any, high: Any) -> Self:
        structure: Any
        leaves, structure = jax.tree.flatten(params)
        if not leaves:
            raise ValueError(f"Real.like: params must hold at least one array; got {params!r}")
        shapes = tuple(checks.numbers("Real.like: each leaf of params", x).shape for x in leaves)
        dtypes = tuple(map(_float_type, leaves))

        def flat(name: str, bound: Any) -> Any:
            if jax.tree_util.treedef_is_leaf(jax.tree.structure(bound)) and not np.ndim(bound):
                return bound
            try:
                each = zip(structure.flatten_up_to(bound), shapes, strict=True)
                return np.concatenate([np.broadcast_to(*pair).ravel() for pair in each])
            except (TypeError, ValueError) as error:
                raise ValueError(
                    f"Real.like: {name} must be a number, or a pytree that broadcasts to params"
                ) from error

        genes = sum(map(math.prod, shapes))
        return cls(flat("low", low), flat("high", high), genes, False, structure, shapes, dtypes)

    def __repr__(self) -> str:
        return f"Real.like({self.structure.unflatten(self.shapes)}, {self.low}, {self.high})"

    def encode(self, solutions: Any) -> Array:
        readers = [partial(arguments.as_batch, shape=shape) for shape in self.shapes]
        batches = arguments.by_leaf(self.structure, solutions, readers)
        join: Any = jnp.concatenate if checks.is_traced(batches) else np.concatenate
        return super().encode(join([batch.reshape(len(batch), -1) for batch in batches], axis=1))

    def decode(self, genomes: Array) -> Any:
        cuts = np.cumsum([math.prod(shape) for shape in self.shapes])[:-1]
        low, high = (jnp.broadcast_to(limit, (1, self.genes)) for limit in self.limits)
        pieces = (jnp.split(array, cuts, axis=1) for array in (genomes, low, high))
        leaves = map(_cast_within, *pieces, self.dtypes)
        return self.structure.unflatten(
            leaf.reshape(len(genomes), *shape)
            for leaf, shape in zip(leaves, self.shapes, strict=True)
        )


def _cast_within(genes: Array, low: Array, high: Array, dtype: Any) -> Array:
    """Return the genes in a leaf's type, stepping back wherever rounding crosses a bound."""
    cast = genes.astype(jax.dtypes.canonicalize_dtype(dtype))
    if cast.dtype == genes.dtype:
        return cast
    exact = rounded(cast).astype(genes.dtype)
    inward = jnp.where(exact > high, -jnp.inf, jnp.inf).astype(cast.dtype)
    return jnp.where((exact < low) | (exact > high), jnp.nextafter(cast, inward), cast)


def _float_type(leaf: Any) -> np.dtype:
    dtype = np.dtype(getattr(leaf, "dtype", float))
    return dtype if jnp.issubdtype(dtype, jnp.floating) else np.dtype(float)
