"""Problems to try algorithms on."""

from jaxga.problems import cart_pole
from jaxga.problems.behaviours import arm, projection
from jaxga.problems.classic import himmelblau, rastrigin, shubert, sphere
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
from jaxga.problems.knapsack import Knapsack
from jaxga.problems.salesman import Salesman
from jaxga.problems.trade_offs import dtlz2, zdt1, zdt3

__all__ = [
    "DE_JONG",
    "F1",
    "F2",
    "F3",
    "F4",
    "F5",
    "Knapsack",
    "Problem",
    "Salesman",
    "arm",
    "cart_pole",
    "dtlz2",
    "floored_steps",
    "foxholes",
    "himmelblau",
    "noisy_quartic",
    "projection",
    "rastrigin",
    "rosenbrock",
    "shubert",
    "sphere",
    "steps",
    "zdt1",
    "zdt3",
]
