"""Test functions, each a JAX function of one solution, and De Jong's five as whole problems."""

from jaxga.problems.classic import rastrigin, sphere
from jaxga.problems.dejong import (
    DE_JONG,
    F1,
    F2,
    F3,
    F4,
    F5,
    Problem,
    floored_steps,
    foxholes,
    noisy_quartic,
    rosenbrock,
    steps,
)

__all__ = [
    "DE_JONG",
    "F1",
    "F2",
    "F3",
    "F4",
    "F5",
    "Problem",
    "floored_steps",
    "foxholes",
    "noisy_quartic",
    "rastrigin",
    "rosenbrock",
    "sphere",
    "steps",
]
