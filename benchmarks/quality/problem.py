"""A generated problem, as every solver gets it."""

from collections.abc import Callable
from typing import Any, NamedTuple


class Problem(NamedTuple):
    """A cost to minimise.

    Attributes:
        objective: For `jaxga.minimize`. Any constraints are in its `Evaluation`.
        optimum: The least cost, or `None` to measure from the least that any solver finds.
        truth: The cost of a solution without noise, if the objective has any.
    """

    objective: Any
    space: Any
    optimum: float | None
    truth: Callable[[Any], Any] | None = None
