"""Checking what objectives and constraints return. `xp` is NumPy or `jax.numpy`."""

from functools import partial
from types import ModuleType
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np

from jaxga.base import checks
from jaxga.members.evaluation import ANY, Evaluation, Expected

ONE_VALUE = Expected()
_FOR_SEVERAL = "For several objectives, use jaxga.pareto, or elsewhere presets.pareto"


def direction(maximize: Any, expected: Expected | None) -> tuple[Any, Expected]:
    """Return the sign that makes costs of values, and what the objective must then return."""
    expected, flags = expected or ONE_VALUE, np.asarray(maximize)
    if flags.ndim == 0 and flags.dtype.kind not in "US":
        return -1.0 if maximize else 1.0, expected
    each = flags.ndim == 1 and len(flags) > 1 and np.isin(flags, [0, 1]).all()
    if expected.objectives is None or not each:
        several = "" if expected.objectives is None else ", or one of those for each objective"
        raise TypeError(f"maximize must be True or False{several}; got {maximize!r}")
    return np.where(flags, -1.0, 1.0), expected.replace(objectives=len(flags))


def one_value(value: Any, xp: ModuleType) -> Any:
    """Return what an objective gave as a scalar. From Python, `None` is a failure."""
    if isinstance(value, Evaluation):
        raise TypeError("an Evaluation's value must be a number; got another Evaluation")
    if value is None and xp is np:
        return np.asarray(np.nan)
    if isinstance(value, dict | str) or len(jax.tree.leaves(value)) != 1:
        raise TypeError(
            f"objective must return one number; got a {type(value).__name__}. {_FOR_SEVERAL}"
        )
    value = _value("objective's value", value, xp)
    if value.size != 1:
        raise ValueError(
            f"objective must return one number for one solution; got shape {value.shape}. "
            + _FOR_SEVERAL
        )
    return value.reshape(())


def several_values(value: Any, count: int, xp: ModuleType) -> Any:
    """Return what an objective gave as a vector. From Python, a bare NaN or `None` is a failure."""
    if isinstance(value, list | tuple) and all(map(_is_one_number, value)):
        value = [one_value(own, xp) for own in value]
    elif value is None and xp is np:
        return np.asarray(np.nan)
    elif not (hasattr(value, "shape") or np.isscalar(value)) or isinstance(value, str):
        raise TypeError(f"objective must return a vector of numbers; got {value!r}")
    return _vectors("objective", value, (), count, xp)


def one_evaluation(
    given: Any, margins: list[Any], xp: ModuleType = jnp, expected: Expected = ONE_VALUE
) -> Evaluation:
    """Return what an objective and its constraints gave for one solution."""
    given, count = (
        given if isinstance(given, Evaluation) else Evaluation(given),
        expected.objectives,
    )
    value = one_value(given.value, xp) if count is None else several_values(given.value, count, xp)
    return _evaluation(*_with_features(given, value, expected, xp), margins, (), xp)


def evaluations(
    given: Any,
    violations: Any,
    batch: tuple[int, ...],
    xp: ModuleType,
    name: str = "values",
    expected: Expected = ONE_VALUE,
) -> Evaluation:
    """Return what a caller told about a batch of that shape."""
    given = given if isinstance(given, Evaluation) else Evaluation(given)
    if xp is jnp and expected.has_elites:
        given = given.replace(
            value=_as_rows(given.value, batch), features=_as_rows(given.features, batch)
        )
    margins = [] if violations is None else [xp.asarray(_unmasked(violations))]
    if expected.objectives is None:
        values = values_for(name, given.value, batch, xp)
    else:
        values = _vectors(name, given.value, batch, expected.objectives, xp)
    return _evaluation(*_with_features(given, values, expected, xp), margins, batch, xp)


def _with_features(
    given: Evaluation, value: Any, expected: Expected, xp: ModuleType
) -> tuple[Evaluation, Any]:
    """Return the features as rows of floats, if any are needed, and a value that NaN ones fail."""
    failed = xp is np and np.isnan(value).all()
    if expected.features is None or (given.features is None and failed):
        return given, value
    if given.features is None:
        raise TypeError(
            "to illuminate, the objective must return jaxga.Evaluation(value, features=...); "
            "got no features"
        )
    features = _real("Evaluation: features", _unmasked(given.features), xp)
    features = features[..., None] if features.shape == value.shape else features
    count = expected.features or max((*features.shape[-1:], 1))
    if features.shape != (*value.shape, count):
        raise ValueError(
            f"Evaluation: features must be a vector of {expected.features or 'some'} for each "
            f"solution, as the cells have it; got shape {np.shape(given.features)}"
        )
    return given.replace(features=features), xp.where(xp.isnan(features).any(-1), xp.nan, value)


def _as_rows(given: Any, batch: tuple[int, ...]) -> Any:
    """Stack the columns that `vmap` makes of an objective's list. A square list counts as rows."""
    listed = isinstance(given, tuple) or (isinstance(given, list) and (len(given),) != batch)
    columns = listed and all(getattr(own, "shape", None) == batch for own in given)
    return jnp.stack(given, axis=-1) if columns else given


def _is_one_number(value: Any) -> bool:
    return not isinstance(value, dict | str | list | tuple | Evaluation) and np.size(value) == 1


def _vectors(name: str, values: Any, batch: tuple[int, ...], count: int, xp: ModuleType) -> Any:
    values = _real(name, _unmasked(values), xp)
    if xp is np and values.shape == batch and np.isnan(values).all():
        return values
    if values.shape[:-1] != batch or values.shape == batch or values.shape[-1] < 2:
        each = f"each of the {_size(batch)} solutions" if batch else "one solution"
        raise ValueError(
            f"{name} must give a vector of two or more values for {each}; got shape "
            f"{values.shape}. For one objective, use jaxga.minimize"
        )
    if count not in (ANY, values.shape[-1]):
        raise ValueError(f"maximize has {count} flags, and there are {values.shape[-1]} objectives")
    return values


def _evaluation(
    given: Evaluation, value: Any, margins: list[Any], batch: tuple[int, ...], xp: ModuleType
) -> Evaluation:
    if given.violation is not None:
        margins = [*margins, xp.asarray(_unmasked(given.violation)) if batch else given.violation]

    def is_column(node: Any) -> bool:
        listed = bool(batch) and isinstance(node, list) and len(node) == batch[0]
        return listed and np.isscalar(jax.tree.leaves(node)[0])

    def array(name: str, leaf: Any) -> Any:
        try:
            numbers = xp.asarray(_unmasked(leaf))
            if xp is np and not jnp.issubdtype(numbers.dtype, np.number) and numbers.dtype != bool:
                raise TypeError
        except TypeError:
            raise TypeError(
                f"Evaluation: {name} must hold arrays or numbers; got {leaf!r}"
            ) from None
        if numbers.shape[: len(batch)] != batch:
            raise ValueError(
                f"Evaluation: each array of {name} must have a row for each of the "
                f"{_size(batch)} solutions; got shape {numbers.shape}"
            )
        if xp is np and numbers.dtype.kind == "V":  # a file would not keep bfloat16's type
            return numbers.astype(np.float32)
        return xp.array(numbers, numbers.dtype)  # not weakly typed, or a loop's carry would change

    return Evaluation(
        value,
        violation(margins, xp, batch) if margins else None,
        None if given.features is None else array("features", given.features),
        jax.tree.map(partial(array, "aux"), given.aux, is_leaf=is_column),
    )


def violation(margins: list[Any], xp: ModuleType, batch: tuple[int, ...] = ()) -> Any:
    """Return the summed excess over 0 of what the constraints gave, for one solution or a batch."""
    total = xp.zeros(batch) if xp is np else 0
    if batch:  # a list then has an entry for each solution
        margins = [_stacked(margin, xp) for margin in margins]
    for margin in jax.tree.leaves(margins, is_leaf=lambda leaf: leaf is None):
        if margin is None or xp.asarray(_unmasked(margin)).dtype == bool:
            raise TypeError(
                "a constraint must return numbers that are at most 0 where it is met, "
                f"such as `weight - capacity`; got {'None' if margin is None else 'booleans'}"
            )
        margin = _real("a constraint's value", _unmasked(margin), xp)
        if margin.shape[: len(batch)] != batch:
            raise ValueError(
                f"violations must be an array with a number or a row for each of the "
                f"{_size(batch)} solutions; got shape {margin.shape}"
            )
        total += xp.maximum(margin, 0).reshape(*batch, -1).sum(axis=-1)
    return total


def values_for(name: str, values: Any, batch: tuple[int, ...], xp: ModuleType) -> Any:
    """Return one number for each solution of a batch of that shape."""
    values = _value(name, values, xp)
    if values.shape not in (batch, (*batch, 1)):
        raise ValueError(
            f"{name} must hold one number for each of the {_size(batch)} solutions; "
            f"got shape {values.shape}"
        )
    return values.reshape(batch)


def _size(batch: tuple[int, ...]) -> str:
    return " x ".join(map(str, batch))


def _stacked(margin: Any, xp: ModuleType) -> Any:
    return xp.asarray(_unmasked(margin)) if isinstance(margin, list) else margin


def _unmasked(values: Any) -> Any:
    """Return NaN for masked entries, which a conversion would read as the numbers under them."""

    def filled(leaf: Any) -> Any:
        if not isinstance(leaf, np.ma.MaskedArray):
            return np.nan if type(leaf).__name__ == "NAType" else leaf  # which is pandas' NA
        return np.where(leaf.mask, np.nan, leaf.data) if leaf.mask.any() else leaf.data

    return jax.tree.map(filled, values)


def _value(name: str, values: Any, xp: ModuleType) -> Any:
    """Return floats or, in JAX, integers if they are of a type that a float would round."""
    values = _unmasked(values)
    if xp is jnp:
        given = (
            jnp.asarray(values)
            if checks.is_traced(values) or isinstance(values, jax.Array)
            else np.asarray(values)
        )
        widest = np.iinfo(jnp.result_type(int))
        wide = given.dtype.kind in "iu" and given.dtype.itemsize >= widest.dtype.itemsize
        if wide and (isinstance(given, jax.Array) or np.all(abs(given) <= widest.max)):
            return jnp.asarray(given).astype(int)
    return _real(name, values, xp)


def _real(name: str, values: Any, xp: ModuleType) -> Any:
    if any(xp.iscomplexobj(leaf) for leaf in jax.tree.leaves(values)):
        raise TypeError(f"{name} must be real; got complex numbers")
    # From Python a copy, because a function may fill the same array at its next call.
    return np.array(values, float) if xp is np else jnp.asarray(values, float)
