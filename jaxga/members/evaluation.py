"""All that an objective says of a solution."""

from typing import Any

from jaxga.base.pytree import Pytree


class Evaluation(Pytree):
    """What an objective may return in place of a bare value. `ga.tell` takes a batch of them.

    Attributes:
        value: The number to minimise or maximise.
        violation: A number or several, each at most 0 where the solution is feasible. It lets one
            simulation give both the value and its constraints.
        features: An array that describes what the solution does. It travels with the member, for
            operators to read as `population.features`.
        aux: Any pytree of arrays. That of the best solution becomes `result.aux`.

    >>> import jaxga
    >>> def objective(x):
    ...     return Evaluation(x**2, violation=1 - x, aux={"doubled": 2 * x})
    >>> result = jaxga.minimize(objective, jaxga.Real(-5, 5), evaluations=2000)
    >>> round(result.solution, 2), round(result.aux["doubled"], 2)
    (1.0, 2.0)
    """

    value: Any
    violation: Any = None
    features: Any = None
    aux: Any = None
