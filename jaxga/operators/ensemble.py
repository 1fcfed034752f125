"""Several variations that work side by side, each on its share of every generation."""

import itertools
from collections.abc import Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxga.base import checks, random, rows
from jaxga.base.pytree import static
from jaxga.members.population import Children, Population
from jaxga.operators.variation import Variation, checked_children, checked_variations, view_of
from jaxga.spaces import Space


class Ensemble(Variation, trusted=True):
    """Each of several variations makes a fixed share of the children, from the same population.

    Attributes:
        variations: A list of them.
        shares: A weight for each. By default they are equal.
    """

    variations: Any
    shares: Any = static(default=None)

    def __post_init__(self) -> None:
        variations = checked_variations("Ensemble", self.variations)
        given = [1] * len(variations) if self.shares is None else self.shares
        if np.shape(given) != (len(variations),):
            raise ValueError(f"Ensemble: shares must have a number for each variation; got {given}")
        shares = tuple(checks.positive("Ensemble: each share", share) for share in given)
        self._settle(variations=variations, shares=shares)

    @property
    def keeps_places(self) -> bool:  # type: ignore[override]
        return any(variation.keeps_places for variation in self.variations)

    @property
    def seeks_one_optimum(self) -> bool:  # type: ignore[override]
        return any(variation.seeks_one_optimum for variation in self.variations)

    def check(self, space: Space, population_size: int, offspring: int) -> None:
        for _, variation, own in self._parts(offspring):
            if own.start == own.stop:
                raise ValueError(
                    f"Ensemble: {offspring} offspring leave no child for one of {self.shares}"
                )
            variation.check(space, population_size, own.stop - own.start)

    def extras(self, space: Space, count: int) -> tuple[Any, ...]:
        return tuple(variation.extras(space, count) for variation in self.variations)

    def init(self, space: Space, population: Population) -> tuple[Any, ...]:
        return tuple(v.init(space, view_of(population, i)) for i, v in enumerate(self.variations))

    def __call__(
        self, key: Array, space: Space, population: Population, memory: Any, count: int
    ) -> Children:
        keys, made, extras = random.split(key, len(self.variations)), [], []
        for i, variation, own in self._parts(count):
            given = view_of(population, i), memory[i], own.stop - own.start
            made.append(checked_children(variation, keys[i], space, *given))
            extras.append(_padded(made[-1].extras, own.start, count - own.stop))
        genomes, parent = rows.join(*((part.genomes, part.parent) for part in made))
        retired = [part.retired for part in made if part.retired is not None]
        strays = [part.out_of_range for part in made if part.out_of_range is not None]
        return Children(
            genomes,
            parent,
            tuple(extras),
            retired=jnp.stack(retired).any(axis=0) if retired else None,
            out_of_range=jnp.stack(strays).sum(dtype=jnp.int32) if strays else None,
        )

    def update(
        self,
        space: Space,
        memory: Any,
        parents: Population,
        children: Population,
        survivors: Population,
    ) -> tuple[Any, ...]:
        def updated(i: int, variation: Variation, own: slice) -> Any:
            members = parents, rows.take(children, own), survivors
            return variation.update(space, memory[i], *(view_of(one, i) for one in members))

        return tuple(itertools.starmap(updated, self._parts(len(children))))

    def _parts(self, count: int) -> Iterator[tuple[int, Variation, slice]]:
        ends = np.round(count * np.cumsum([0, *self.shares]) / sum(self.shares)).astype(int)
        for index, variation in enumerate(self.variations):
            yield index, variation, slice(int(ends[index]), int(ends[index + 1]))


def _padded(batch: Any, before: int, after: int) -> Any:
    return jax.tree.map(lambda x: jnp.pad(x, [(before, after)] + [(0, 0)] * (x.ndim - 1)), batch)
