"""Mauldin's uniqueness: children are moved away from all others before they are evaluated."""

from functools import partial
from typing import Any

import jax.numpy as jnp
from jax import Array, lax

from jaxga.base import checks, random
from jaxga.base.pytree import static
from jaxga.operators.operator import Operator
from jaxga.spaces import BitString, Space

# A block costs what its slowest child costs. That wastes a CPU's time, and fills an accelerator.
_ACCELERATOR_BLOCK = 256


class Uniqueness(Operator):
    """Keeps each child at least `distance` from every member and every sibling.

    A child that is too near makes the space's smallest move, at random, until it is not.

    Attributes:
        distance: In the space's own metric: bits, or lengths in the unit cube. A child is never a
            clone, however small this is.
        shrink_over: The evaluations over which the distance falls linearly to its least.
            Without it, the distance is constant.
        lost_alleles: Whether to flip first the bits on which the whole population agrees.
        max_moves: After so many moves the child stays where it is, and is counted as unrepaired.
            By default 64, or four times the distance if that is more.
    """

    role = "uniqueness"
    distance: Any = 1.0
    shrink_over: Any = None
    lost_alleles: bool = static(default=False)
    max_moves: Any = None

    def __post_init__(self) -> None:
        self._settle_setting("distance")
        if self.shrink_over is not None:
            self._settle(shrink_over=checks.positive("Uniqueness: shrink_over", self.shrink_over))
        if self.max_moves is not None:
            self._settle_setting("max_moves")

    def check(self, space: Space, population_size: int, offspring: int) -> None:
        if self.lost_alleles and not isinstance(space, BitString):
            raise TypeError(
                f"Uniqueness: lost_alleles needs Bits or BinaryCoded; got {type(space).__name__}"
            )

    def required(self, evaluations: Array) -> Array:
        """Return the distance for the generation that starts after so many evaluations."""
        if self.shrink_over is None:
            return jnp.asarray(self.distance, float)
        return self.distance * jnp.maximum(self.shrink_over - evaluations, 0) / self.shrink_over

    def __call__(
        self, key: Array, space: Space, members: Array, children: Array, evaluations: Array
    ) -> tuple[Array, Array]:
        """Return the children's genomes after repair, and how many are still too near."""
        required = self.required(evaluations)
        if len(children) == 1:
            return self._repair_block(
                key, space, required, members, members, len(members), children
            )
        repair = partial(self._repair, key, space, required, members, children)
        block = min(len(children), _ACCELERATOR_BLOCK)
        return lax.platform_dependent(cpu=partial(repair, 1), default=partial(repair, block))

    def _repair(
        self, key: Array, space: Space, required: Array, members: Array, children: Array, size: int
    ) -> tuple[Array, Array]:
        """Repair the children a block at a time, each against the members and earlier blocks."""
        blocks = -(-len(children) // size)
        end = len(members) + len(children)

        def next_block(index: Array, carry: tuple[Array, Array]) -> tuple[Array, Array]:
            pool, unrepaired = carry
            start = len(members) + index * size
            block = lax.dynamic_slice_in_dim(pool, start, size)
            block, failures = self._repair_block(
                random.fold_in(key, index),
                space,
                required,
                members,
                pool,
                start,
                block,
                end - start,
            )
            return lax.dynamic_update_slice_in_dim(pool, block, start, 0), unrepaired + failures

        pool = jnp.concatenate([members, children, children[: blocks * size - len(children)]])
        none = jnp.zeros_like(children[0, 0], jnp.int32)
        pool, unrepaired = lax.fori_loop(0, blocks, next_block, (pool, none))
        return pool[len(members) : end], unrepaired

    def _repair_block(
        self,
        key: Array,
        space: Space,
        required: Array,
        members: Array,
        pool: Array,
        fixed: Array | int,
        block: Array,
        count: Array | int = 1,
    ) -> tuple[Array, Array]:
        """Move the first `count` of `block` clear of each other and the first `fixed` of `pool`."""
        row = jnp.arange(len(block))

        def near(genomes: Array, others: Array) -> Array:
            distances = space.distance(genomes[:, None], others[None])
            return (distances < required) | (distances == 0)

        def still_near(genomes: Array, moving: Array) -> Array:
            blocked = (near(genomes, pool) & (jnp.arange(len(pool)) < fixed)).any(axis=1)
            if len(block) > 1:
                # A child yields to the siblings before it, and to those that have come to rest.
                yields = ((row < row[:, None]) | ~moving) & (row < count)
                blocked |= (near(genomes, genomes) & yields).any(axis=1)
            return moving & blocked

        def move(carry: tuple[Array, Array, Array]) -> tuple[Array, Array, Array]:
            moves, genomes, moving = carry
            moved = self._move(random.fold_in(key, moves), space, genomes, members, required)
            genomes = jnp.where(moving[:, None], moved, genomes)
            return moves + 1, genomes, still_near(genomes, moving)

        limit = self.max_moves
        if limit is None:
            limit = jnp.maximum(64, 4 * jnp.minimum(required, space.genes))
        _, block, moving = lax.while_loop(
            lambda carry: carry[2].any() & (carry[0].astype(float) < limit),
            move,
            (jnp.int32(0), block, still_near(block, row < count)),
        )
        return block, moving.sum(dtype=jnp.int32)

    def _move(self, key: Array, space: Any, genomes: Array, members: Array, reach: Array) -> Array:
        if self.lost_alleles:
            return space.restore_allele(key, genomes, members)
        return space.nudge(key, genomes, reach)
