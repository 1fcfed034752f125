"""Users' functions as arguments of compiled code, read afresh and compared by what they do.

JAX keys its caches on a function's identity. An equal new function would compile again, and after a
global changed, as they do in a notebook, a cached program would run one that no longer exists.
"""

import contextlib
import functools
import types
from collections.abc import Callable, Hashable, Iterator, Sequence
from typing import Any, NamedTuple, TypeVar, cast

import jax
import numpy as np
from jax.tree_util import Partial

from jaxga.base import checks, devices, tracing
from jaxga.base.pytree import Part, Pytree, static, unshared
from jaxga.base.tracing import Code

Compiled = TypeVar("Compiled", bound=Callable[..., Any])
_QUICK_TO_DIGEST = 10_000  # numbers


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


class Function(Pytree):
    """A user's function that is yet to be read."""

    fn: Partial

    def __call__(self, *arguments: Any) -> Any:
        return self.fn(*arguments)


class Signature(NamedTuple):
    """The structure of some arguments, with the shape and type of each array, or each number."""

    structure: Any
    leaves: tuple[Hashable, ...]

    @classmethod
    def of(cls, arguments: Any) -> "Signature":
        leaves, structure = jax.tree.flatten(arguments)
        return cls(structure, tuple((x.shape, x.dtype) if _is_array(x) else x for x in leaves))


class Traced(Pytree):
    """A function as it was read: its code and data for each signature that it is called with.

    Attributes:
        bound: The arrays that it was given with `Partial`.
    """

    bound: list[Any]
    data: tuple[list[Any], ...]
    codes: tuple[Code, ...] = static()
    signatures: tuple[Signature, ...] = static()

    def __call__(self, *arguments: Any) -> Any:
        place = self.signatures.index(Signature.of(arguments))
        arrays = list(filter(_is_array, jax.tree.leaves(arguments)))
        return self.codes[place](self.data[place], self.bound, arrays)


_FUNCTIONS = Function, Traced


class Reading(Pytree):
    """Some arguments with their functions traced, in a flat form that is quick to pass.

    Attributes:
        stamp: If the arguments have parts of a user's own class, all that those did when read.
    """

    leaves: list[Any]
    structure: Any = static()
    stamp: Hashable = static()

    @classmethod
    def of(cls, *arguments: Any, stamp: Hashable = None) -> "Reading":
        """Return arguments whose functions have been traced already."""
        return cls(*_flattened(arguments), stamp)

    @property
    def arguments(self) -> Any:
        return self.structure.unflatten(self.leaves)

    @property
    def functions(self) -> list[Traced]:
        return [leaf for leaf in self.leaves if isinstance(leaf, Traced)]

    @property
    def comparable(self) -> bool:
        """Whether a later reading could be equal to this one."""
        digests = [code.digest for function in self.functions for code in function.codes]
        return all(isinstance(digest, str) for digest in [*digests, self.stamp or ""])


def is_trusted(tree: Any) -> bool:
    """Whether a tree holds no function, and no part that has not declared itself trusted."""
    return not _holds(tree, lambda node: isinstance(node, _FUNCTIONS) or _is_foreign(node))


@contextlib.contextmanager
def usual_rules() -> Iterator[None]:
    """Allow the broadcasts and promotions that a user may have forbidden in their own code."""
    with jax.numpy_rank_promotion("allow"), jax.numpy_dtype_promotion("standard"):
        yield


def read(use: Callable[..., Any], *arguments: Any) -> Reading:
    """Trace the functions among the arguments, as `use(*arguments)` would call them."""
    leaves, structure = _flattened(arguments)
    foreign = _holds(arguments, _is_foreign)
    if any(isinstance(leaf, Function) for leaf in leaves):
        known = [] if foreign else _known_calls(use, structure, _types(leaves))
        known[:] = known or _calls(use, structure, leaves)
        each = zip(leaves, known, strict=True)
        leaves = [leaf if calls is None else _traced(leaf, calls) for leaf, calls in each]
    if not foreign:
        return Reading(leaves, structure, None)
    with usual_rules():
        code, data = tracing.trace(use, *structure.unflatten(leaves))
    comparable = isinstance(code.digest, str) and not checks.is_traced(data)
    stamp = f"{code.digest} {tracing.digest_of(data)}" if comparable else object()
    return Reading(leaves, structure, stamp)


def jit(method: Compiled) -> Compiled:
    """Like `jax.jit`, with static keyword arguments. It reads functions anew after `forget`."""

    @functools.lru_cache(maxsize=256)
    def with_settings(**settings: Any) -> tuple[Callable[..., Any], Callable[..., Any]]:
        @usual_rules()
        def use(owner: Any, *arguments: Any) -> Any:
            (owner,) = owner.arguments if isinstance(owner, Reading) else (owner,)
            return method(owner, *arguments, **settings)

        def compiled(reading: Reading, nested: bool) -> Any:
            # A user's function may be of any size, and one huge kernel compiles slowly.
            apart = nested or reading.functions or reading.stamp
            return (use if apart else devices.as_one_kernel(use))(*reading.arguments)

        return use, jax.jit(compiled, static_argnums=1)

    @functools.wraps(method)
    def call(owner: Any, *rest: Any, **settings: Any) -> Any:
        use, compiled = with_settings(**settings)
        if (mesh := jax.sharding.get_abstract_mesh()).manual_axes:  # no trace from outside fits
            return use(owner, *rest)
        leaves, structure = jax.tree.flatten(arguments := (_placed(owner, mesh), *rest))
        nested = any(issubclass(kind, jax.core.Tracer) for kind in set(map(type, leaves)))
        if _needs_no_reading(structure):
            return compiled(Reading(leaves, structure, None), nested)
        return compiled(read(use, *arguments) if nested else _remembered(use, arguments), nested)

    return cast(Compiled, call)


def forget() -> None:
    """Have each `jit` read its functions again, and let go of them."""
    _last_reading.cache_clear()
    _needs_no_reading.cache_clear()


def _placed(owner: Any, mesh: Hashable) -> Any:
    """Return a trusted part flat and on the device, which halves the cost of passing it."""
    last = _last_reading(id(owner), mesh, jax.config.jax_enable_x64)
    if not last and not checks.is_traced(owner) and is_trusted(owner):
        with jax.ensure_compile_time_eval():
            last[:] = jax.device_put(Reading.of(owner)), owner  # which keeps its id its own
    return last[0] if last else owner


@functools.lru_cache(maxsize=16)
def _needs_no_reading(structure: Any) -> bool:
    return is_trusted(structure.unflatten([0] * structure.num_leaves))


def _remembered(use: Callable[..., Any], arguments: Any) -> Reading:
    leaves, structure = _flattened(arguments)
    bound, identities = jax.tree.flatten([leaf for leaf in leaves if isinstance(leaf, Function)])
    last = _last_reading(use, structure, identities, _types([*leaves, *bound]))
    if not last:
        reading = read(use, *arguments)
        pairs = zip(reading.leaves, leaves, strict=True)
        own = [new for new, old in pairs if isinstance(old, Function)]
        if not checks.is_traced(own):
            last[:] = reading.stamp, own
        return reading
    functions = iter(last[1])
    leaves = [
        next(functions).replace(bound=_bound(leaf)) if isinstance(leaf, Function) else leaf
        for leaf in leaves
    ]
    return Reading(leaves, structure, last[0])


@functools.lru_cache(maxsize=64)
def _last_reading(*key: Hashable) -> list[Any]:
    """Return the list that holds what was read, once it has been."""
    return []


@functools.lru_cache(maxsize=256)
def _known_calls(*key: Hashable) -> list[tuple[Signature, ...] | None]:
    """Return the list that holds what `_calls` found, once it has been asked."""
    return []


def _calls(
    use: Callable[..., Any], structure: Any, leaves: Sequence[Any]
) -> list[tuple[Signature, ...] | None]:
    """Return the signatures with which each function is called, and `None` for other leaves."""
    seen = {i: dict[Signature, None]() for i, x in enumerate(leaves) if isinstance(x, Function)}

    def spy(place: int, *given: Any) -> Any:
        seen[place][Signature.of(given)] = None
        return leaves[place](*given)

    spied = [
        Function(as_pytree(functools.partial(spy, place))) if place in seen else leaf
        for place, leaf in enumerate(leaves)
    ]
    with usual_rules():
        jax.eval_shape(lambda leaves: use(*structure.unflatten(leaves)), spied)
    leaves = ()  # JAX's caches may hold the spies
    return [tuple(seen[place]) if place in seen else None for place in range(len(spied))]


def _traced(function: Function, signatures: tuple[Signature, ...]) -> Traced:
    bound, structure = _bound(function), jax.tree.structure(function)

    def traced(signature: Signature) -> tuple[Code, list[Any]]:
        def call(bound: list[Any], arrays: list[Any]) -> Any:
            leaves = (arrays.pop(0) if isinstance(x, tuple) else x for x in signature.leaves)
            return jax.tree.unflatten(structure, bound)(*signature.structure.unflatten(leaves))

        shapes = [jax.ShapeDtypeStruct(*x) for x in signature.leaves if isinstance(x, tuple)]
        code, data = tracing.trace(call, bound, shapes)
        small = not checks.is_traced(data) and sum(map(np.size, data)) <= _QUICK_TO_DIGEST
        steady = _found_steady(code.digest, tracing.digest_of(data)) if small else []
        if not steady:
            _require_steady((code, data), tracing.trace(call, bound, shapes))
            steady.append(True)
        return code, data

    codes, data = zip(*map(traced, signatures), strict=True) if signatures else ((), ())
    return Traced(bound, data, codes, signatures)


@functools.lru_cache(maxsize=256)
def _found_steady(*digests: Hashable) -> list[bool]:
    """Return a list that is empty until two traces in a row have given this code and data."""
    return []


def _require_steady(first: tuple[Code, list[Any]], second: tuple[Code, list[Any]]) -> None:
    same = first[0] == second[0] or not isinstance(first[0].digest, str)
    changed = [(a, b) for a, b in zip(first[1], second[1], strict=False) if a is not b]
    if not same or not all(checks.is_traced(a) or tracing.equal(a, b) for a, b in changed):
        raise TypeError(
            "the objective, a constraint or an operator gives another result each time that JAX "
            "traces it, as it does if it draws from NumPy's or Python's random numbers. Compiled, "
            "it would keep one draw for ever. Draw from a JAX key, which jaxga.Noisy gives an "
            "objective, or wrap the objective in jaxga.External"
        )


def _flattened(arguments: Any) -> tuple[list[Any], Any]:
    return jax.tree.flatten(arguments, is_leaf=lambda node: isinstance(node, _FUNCTIONS))


def _bound(function: Function) -> list[Any]:
    return list(map(unshared, jax.tree.leaves(function)))


def _types(leaves: Sequence[Any]) -> Hashable:
    def kind(leaf: Any) -> object:
        if isinstance(leaf, Traced):
            return tuple(
                (code.results, *(v.aval for v in code.jaxpr.outvars)) for code in leaf.codes
            )
        return (leaf.shape, leaf.dtype) if _is_array(leaf) else type(leaf)

    return jax.config.jax_enable_x64, jax.sharding.get_abstract_mesh(), *map(kind, leaves)


def _is_array(leaf: Any) -> bool:
    return hasattr(leaf, "dtype")


def _is_foreign(node: Any) -> bool:
    return isinstance(node, Part) and not node.trusted


def _holds(tree: Any, wanted: Callable[[Any], bool]) -> bool:
    return any(map(wanted, jax.tree.leaves(tree, is_leaf=wanted)))
