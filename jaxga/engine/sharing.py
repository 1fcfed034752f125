"""Giving different GAs one structure, so that a study compiles once for all of them.

Where GAs differ in an operator, each gets a switch over all their operators for that role. The
engine and the objective, which are most of a program, are then compiled once.
"""

from collections import defaultdict
from collections.abc import Hashable, Mapping
from functools import partial
from typing import Any

import jax
import jax.numpy as jnp
from jax import Array, lax

from jaxga.base import functions
from jaxga.base.pytree import static
from jaxga.engine.algorithm import Algorithm
from jaxga.engine.ga import GA
from jaxga.operators.operator import Operator
from jaxga.operators.survival import Keeper, Tolerant
from jaxga.operators.variation import Breed, Variation
from jaxga.spaces import Genomes, Space


class Switch(Variation, trusted=True):
    """Calls one of several operators of a role. Which one is a leaf, so it compiles nothing."""

    role: str = static()  # type: ignore[misc]
    options: tuple[Any, ...]
    index: int

    def __call__(self, *arguments: Any) -> Any:
        return lax.switch(self.index, [partial(option, *arguments) for option in self.options])


class NoRepair(Operator, trusted=True):
    """Stands for `uniqueness=None` in a switch."""

    def __call__(
        self, key: Array, space: Space, members: Genomes, children: Genomes, evaluations: Array
    ) -> tuple[Genomes, Array]:
        return children, jnp.int32(0)


def share_structure(gas: Mapping[Hashable, Algorithm]) -> dict[Hashable, Algorithm]:
    """Return GAs that run the same searches, in as few structures as their states allow."""
    families = defaultdict(list)
    for name, ga in gas.items():
        if not (isinstance(ga, GA) and functions.is_trusted(ga)):
            continue
        # Any other variation may carry a memory of its own shape.
        carried = None if type(ga.variation) is Breed else _structure(ga.variation)
        stateful = _structure(ga.survival) if isinstance(ga.survival, Tolerant | Keeper) else None
        sizes = ga.population_size, ga.offspring
        families[_structure(ga.space), sizes, carried, stateful].append(name)

    shared = dict(gas)
    for names in families.values():
        for role in ("variation", "uniqueness", "survival"):
            operators = {name: getattr(gas[name], role) or NoRepair() for name in names}
            kinds = {_structure(operator): operator for operator in operators.values()}
            if len(kinds) == 1:
                continue
            for name, operator in operators.items():
                kind = _structure(operator)
                options = tuple((kinds | {kind: operator}).values())
                switch = Switch(role, options, list(kinds).index(kind))
                shared[name] = shared[name].replace(**{role: switch})
    return shared


def _structure(tree: Any) -> Hashable:
    leaves, structure = jax.tree.flatten(tree)
    return structure, tuple(map(jax.typeof, leaves))
