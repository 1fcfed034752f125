"""Survival: `(key, space, parents, children) -> indices` into the parents and children, joined."""

from jaxga.operators.survival.base import Keeper, Stateless, Survival, Survivors
from jaxga.operators.survival.pareto import (
    CrowdingDistance,
    Hypervolume,
    NonDominated,
    ReferenceDirections,
)
from jaxga.operators.survival.replacement import (
    Best,
    Crowding,
    ReplaceNearest,
    ReplaceParent,
    ReplaceWorst,
    Tolerant,
)

__all__ = [
    "Best",
    "Crowding",
    "CrowdingDistance",
    "Hypervolume",
    "Keeper",
    "NonDominated",
    "ReferenceDirections",
    "ReplaceNearest",
    "ReplaceParent",
    "ReplaceWorst",
    "Stateless",
    "Survival",
    "Survivors",
    "Tolerant",
]
