"""Users' functions as pytrees, so that they can be arguments of compiled code."""

import types
from collections.abc import Callable
from typing import Any

from jax.tree_util import Partial


class ByIdentity:
    """JAX compares a static callable with `==`, which fails for an object that holds arrays."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self.function = function

    def __call__(self, *arguments: Any) -> Any:
        return self.function(*arguments)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ByIdentity) and self.function is other.function

    def __hash__(self) -> int:
        return id(self.function)

    def __repr__(self) -> str:
        return repr(self.function)


def as_pytree(function: Callable[..., Any]) -> Partial:
    if isinstance(function, Partial):
        return function
    plain = isinstance(function, types.FunctionType | types.MethodType)
    return Partial(function if plain else ByIdentity(function))
