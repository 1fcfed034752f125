"""What all operators share: which spaces they suit, and rates that may follow a schedule."""

import copy
import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, ClassVar, Self, TypeVar

import jax
import jax.numpy as jnp
from jax import Array
from jax.typing import ArrayLike

from jaxga.base import checks
from jaxga.base.functions import as_pytree
from jaxga.base.pytree import Pytree, static
from jaxga.spaces import Genomes, Space

Tree = TypeVar("Tree")


class Operator(Pytree):
    """One role of a GA, with its settings. A plain function can fill any role too."""

    role: ClassVar[str]
    suits: ClassVar[tuple[type, ...]] = (Space,)

    def check(self, space: Space, population_size: int, offspring: int) -> None:
        """Raise if this operator, or one that it holds, cannot work in such a GA."""
        for kind in space.parts:
            if not isinstance(kind, self.suits):
                raise TypeError(
                    f"{type(self).__name__} {self.role} needs a "
                    f"{' or '.join(suited.__name__ for suited in self.suits)} space; "
                    f"got {type(kind).__name__}"
                )
        for part in vars(self).values():
            if isinstance(part, Operator):
                part.check(space, population_size, offspring)

    def _settle_setting(self, name: str, low: float = 0, high: float = math.inf) -> None:
        """Check a field that holds a number, or a schedule of the evaluation count."""
        label, value = f"{type(self).__name__}: {name}", getattr(self, name)
        if isinstance(value, Schedule):
            return
        if callable(value):
            checks.number(f"{label}, at the start of its schedule,", value(0), low, high)
            try:
                jax.eval_shape(value, 0.0)
            except jax.errors.JAXTypeError as error:
                raise TypeError(f"{label} is a schedule that JAX cannot trace") from error
            self._settle(**{name: Schedule(as_pytree(value), low, high)})
        else:
            self._settle(**{name: checks.number(label, value, low, high)})


class RatedOperator(Operator):
    """An operator that acts with some chance, which an adaptive variation can set."""

    if TYPE_CHECKING:
        # Subclasses declare the field, so that each chooses its place among the arguments.
        @property
        def rate(self) -> Any: ...

    def at_rate(self, rate: ArrayLike) -> Self:
        """Return this operator with another rate: one number, or one for each child."""
        changed = copy.copy(self)
        changed._settle(rate=rate)
        return changed


class Schedule(Pytree):
    """A setting that is a function of the evaluation count, held within its allowed range."""

    function: Callable[[Array], ArrayLike]
    low: float = static()
    high: float = static()


def follow_schedules(operators: Tree, evaluations: Array) -> Tree:
    """Return the operators with each schedule replaced by its value after so many evaluations."""

    def current(node: Any) -> Any:
        if not isinstance(node, Schedule):
            return node
        return jnp.clip(jnp.asarray(node.function(evaluations), float), node.low, node.high)

    return jax.tree.map(current, operators, is_leaf=lambda node: isinstance(node, Schedule))


def in_role(role: str, operator: Any) -> Any:
    """Return an operator or a plain function as a pytree, having checked that it fits `role`."""
    if isinstance(operator, type):
        raise TypeError(f"{role} must be an instance: write {operator.__name__}(...)")
    if isinstance(operator, Operator):
        if operator.role != role:
            raise TypeError(f"{role} must be a {role} operator; got the {operator.role} {operator}")
        return operator
    if not callable(operator):
        raise TypeError(f"{role} must be a {role} operator or a function; got {operator!r}")
    return as_pytree(operator)


def checked_indices(role: str, indices: Any, count: int) -> Array:
    """Return what a selection or survival gave, if it is `count` integers."""
    indices = jnp.asarray(indices)
    if indices.shape != (count,) or not jnp.issubdtype(indices.dtype, jnp.integer):
        raise ValueError(
            f"{role} must return {count} integer indices; "
            f"got {indices.dtype} of shape {indices.shape}"
        )
    return indices.astype(jnp.int32)


def produce(role: str, operator: Any, key: Array, space: Space, *parents: Genomes) -> Genomes:
    """Return the children of a crossover or mutation, if they have the shape of their parents."""
    children = operator(key, space, *parents)
    expected, shapes = (jax.tree.map(jnp.shape, genomes) for genomes in (parents[0], children))
    if shapes != expected:
        raise ValueError(f"{role} must return genomes of shape {expected}; got {shapes}")
    return made_valid(operator, space, children, parents[0])


def made_valid(operator: Any, space: Space, genomes: Genomes, like: Genomes) -> Genomes:
    """Return an operator's genomes inside the space. Ours stay there, and skip the cost."""
    if type(operator).__module__.startswith("jaxga."):
        return genomes

    def retyped(given: Any, model: Array) -> Array:
        rounds = jnp.issubdtype(model.dtype, jnp.integer)
        return jnp.asarray(jnp.round(given) if rounds else given, model.dtype)

    return space.confine(jax.tree.map(retyped, genomes, like))
