"""Primitives that make each element from one element of each operand."""

import functools
import math
from typing import Any

import jax.numpy as jnp
import numpy as np
from jax import Array, lax

from jaxga.kernel import scalars
from jaxga.kernel.builder import Builder, Call, Rule
from jaxga.kernel.graph import Elementwise, Unfusable, Value
from jaxga.kernel.primitives.rewriting import in_jax
from jaxga.kernel.scalars import kind

# For each primitive, its C for the kinds of its last operand: float, int, unsigned and bool.
# $T is that operand's type, $U the unsigned type of its width, $W that width, and $f the suffix of
# libm's functions. Integers wrap, so they are added as $L, an unsigned type of 32 bits or more.
_C: dict[str, dict[str, str]] = {
    "add": {"f": "{0} + {1}", "iu": "($L){0} + ($L){1}", "b": "{0} | {1}"},
    "sub": {"f": "{0} - {1}", "iu": "($L){0} - ($L){1}"},
    "mul": {"f": "{0} * {1}", "iu": "($L){0} * ($L){1}", "b": "{0} & {1}"},
    "square": {"f": "{0} * {0}", "iu": "($L){0} * ($L){0}"},
    "div": {"f": "{0} / {1}", "iu": "quotient<$T>({0}, {1})"},
    "rem": {"f": "fmod$f({0}, {1})", "iu": "modulo<$T>({0}, {1})"},
    "neg": {"f": "-({0})", "iu": "0 - ($L){0}"},
    "abs": {"f": "fabs$f({0})", "i": "{0} < 0 ? 0 - ($L){0} : ($L){0}"},
    "sign": {"fiu": "{0} > 0 ? ($T)1 : {0} < 0 ? ($T)-1 : {0}"},
    "max": {"fiub": "most<$T>({0}, {1})"},
    "min": {"fiub": "least<$T>({0}, {1})"},
    "clamp": {"fiub": "least<$T>(most<$T>({1}, {0}), {2})"},
    "eq": {"fiub": "{0} == {1}"},
    "ne": {"fiub": "{0} != {1}"},
    "lt": {"fiub": "{0} < {1}"},
    "le": {"fiub": "{0} <= {1}"},
    "gt": {"fiub": "{0} > {1}"},
    "ge": {"fiub": "{0} >= {1}"},
    "lt_to": {"f": "total_order({0}) < total_order({1})", "iub": "{0} < {1}"},
    "le_to": {"f": "total_order({0}) <= total_order({1})", "iub": "{0} <= {1}"},
    "is_finite": {"f": "{0} - {0} == 0"},
    "and": {"iub": "{0} & {1}"},
    "or": {"iub": "{0} | {1}"},
    "xor": {"iub": "{0} ^ {1}"},
    "not": {"iu": "~{0}", "b": "!{0}"},
    "shift_left": {"iu": "($U){1} < $W ? ($L){0} << {1} : 0"},
    "shift_right_logical": {"iu": "($U){1} < $W ? ($U){0} >> {1} : 0"},
    "shift_right_arithmetic": {"iu": "(i$W){0} >> least<$U>({1}, $W - 1)"},
    "population_count": {"iu": "count_ones(($L)($U){0})"},
    "clz": {"iu": "__clzll(($U){0}) - (64 - $W)"},
    "floor": {"f": "floor$f({0})"},
    "ceil": {"f": "ceil$f({0})"},
    "round_away": {"f": "round$f({0})"},
    "round_to_even": {"f": "rint$f({0})"},
    "fma": {"f": "fma$f({0}, {1}, {2})"},
    "fmuladd": {"f": "fma$f({0}, {1}, {2})"},
    "one_minus_square": {"f": "(1 - {0}) * (1 + {0})"},
    "logistic": {"f": "1 / (1 + exp$f(-({0})))"},
    "nextafter": {"f": "next_after<$T, $U>({0}, {1})"},
    "exp2m1": {"f": "expm1$f({0} * ($T)0.6931471805599453)"},
    "log2p1": {"f": "log1p$f({0}) / ($T)0.6931471805599453"},
    "erf_inv": {"f": "erfinv$f({0})"},
}
_LIBM = {
    1: "sqrt rsqrt cbrt exp exp2 expm1 log log2 log1p sin cos tan sinpi cospi asin acos atan "
    "sinh cosh tanh asinh acosh atanh erf erfc lgamma",
    2: "pow atan2",
}
_C |= {
    name: {"f": f"{name}$f({', '.join(['{0}', '{1}'][:operands])})"}
    for operands, names in _LIBM.items()
    for name in names.split()
}
_C |= {
    f"{name}pi": {"f": f"{_C[name]['f']} / ($T){math.pi}"}
    for name in ("asin", "acos", "atan", "atan2")
}
_C["add_any"] = _C["add"]
_COSTS = {"div": 8, "rem": 8, "logistic": 24, "erf_inv": 24} | dict.fromkeys(
    " ".join(_LIBM.values()).split(), 24
)
_COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge", "lt_to", "le_to", "is_finite")


def apply(graph: Builder, name: str, *operands: Value) -> Value:
    """Return a primitive of the table, applied to arrays of one size or scalars."""
    dtype = operands[-1].dtype
    template = next((c for kinds, c in _C[name].items() if kind(dtype) in kinds), None)
    if template is None:
        raise Unfusable(f"the primitive {name} has no translation for {dtype.name}")
    width = 8 * dtype.itemsize
    for mark, text in {
        "$T": scalars.c_type(dtype),
        "$U": f"u{width}",
        "$L": f"u{max(width, 32)}",
        "$W": str(width),
        "$f": "f" * (width <= 32),
    }.items():
        template = template.replace(mark, text)
    result = scalars.BOOL if name in _COMPARISONS else dtype
    return expression(graph, template, result, *operands, cost=_COSTS.get(name, 1))


def expression(
    graph: Builder, template: str, dtype: np.dtype, *operands: Value, cost: int = 1
) -> Value:
    sizes = [operand.size for operand in operands]
    return graph.add(Elementwise(template, cost), operands, (min(sizes) and max(sizes), dtype))[0]


def convert(graph: Builder, value: Value, dtype: np.dtype) -> Value:
    if value.dtype == dtype:
        return value
    if kind(value.dtype) == "f" and dtype.kind in "iu":
        low, high = (scalars.literal(n, dtype) for n in (np.iinfo(dtype).min, np.iinfo(dtype).max))
        return expression(graph, f"saturate({{0}}, {low}, {high})", dtype, value, cost=3)
    return expression(graph, "+{0}", dtype, value, cost="f" in (kind(dtype), kind(value.dtype)))


def _operands(graph: Builder, call: Call) -> list[Value]:
    """Return the operands, with axes of length 1 spread as JAX's binary primitives spread them."""
    return [
        value
        if value.size == 1
        else graph.broadcast(value, aval.shape, call.shape, range(aval.ndim))
        for value, aval in zip(call.operands, call.given, strict=True)
    ]


def _from_the_table(graph: Builder, call: Call) -> Value:
    operands = _operands(graph, call)
    if call.name not in _COMPARISONS:  # a power's exponent and a product's factors may differ
        operands = [convert(graph, operand, call.dtype) for operand in operands]
    return apply(graph, call.name, *operands)


def _round(graph: Builder, call: Call) -> Value:
    away = call.params["rounding_method"] == lax.RoundingMethod.AWAY_FROM_ZERO
    return apply(graph, "round_away" if away else "round_to_even", *call.operands)


def _select(graph: Builder, call: Call) -> Value:
    last = len(call.operands) - 1
    earlier = "".join(f"{{0}} <= {case - 1} ? {{{case}}} : " for case in range(1, last))
    return expression(graph, f"{earlier}{{{last}}}", call.dtype, *_operands(graph, call))


def _bitcast(graph: Builder, call: Call) -> Any:
    (value,) = call.operands
    if value.dtype.itemsize != call.dtype.itemsize:
        return in_jax(_bitcast_between_widths)(graph, call)
    return expression(graph, f"bit_cast<{scalars.c_type(call.dtype)}>({{0}})", call.dtype, value)


def _bitcast_between_widths(x: Array, *, new_dtype: np.dtype) -> Array:
    old, new = (np.dtype(f"u{dtype.itemsize}") for dtype in (x.dtype, new_dtype))
    narrow, wide = sorted([old, new])
    shifts = 8 * narrow.itemsize * lax.iota(wide, wide.itemsize // narrow.itemsize)
    words = lax.bitcast_convert_type(x, old).astype(wide)
    shifts = jnp.expand_dims(shifts, range(x.ndim - (new == wide)))
    words = (
        (words << shifts).sum(axis=-1, dtype=wide) if new == wide else words[..., None] >> shifts
    )
    return lax.bitcast_convert_type(words.astype(new), new_dtype)


def _integer_power(x: Array, *, y: int) -> Array:
    if y < 0:
        return lax.div(lax.full_like(x, 1), _integer_power(x, y=-y))
    if y < 2:
        return x if y else lax.full_like(x, 1)
    even = lax.square(_integer_power(x, y=y // 2))
    return lax.mul(even, x) if y % 2 else even


def _polynomial(x: Array, *coefficients: Array, **_: Any) -> Array:
    """Horner's rule, with the constant term first among the coefficients."""
    highest, *lower = jnp.broadcast_arrays(x, *coefficients)[:0:-1]
    return functools.reduce(lambda total, coefficient: total * x + coefficient, lower, highest)


def _digamma(x: Array) -> Array:
    """Reflect to the right of one half, step up to where the asymptotic series holds, and sum."""
    right = jnp.where(x < 0.5, 1 - x, x)
    far, series = right + 10, jnp.zeros_like(x)
    for coefficient in (-691 / 32760, 1 / 132, -1 / 240, 1 / 252, -1 / 120, 1 / 12):
        series = (series + coefficient) / far**2
    value = jnp.log(far) - 0.5 / far - series - sum(1 / (right + step) for step in range(10))
    offset = x - jnp.round(x)
    reflected = jnp.where(offset == 0, jnp.nan, value - math.pi / jnp.tan(math.pi * offset))
    return jnp.where(x == 0, -1 / x, jnp.where(x < 0.5, reflected, value))


RULES: dict[str, Rule] = dict.fromkeys(_C.keys() - {"round_away", "round_to_even"}, _from_the_table)
RULES |= {
    "round": _round,
    "select_n": _select,
    "convert_element_type": lambda graph, call: convert(graph, call.operands[0], call.dtype),
    "bitcast_convert_type": _bitcast,
    "integer_pow": in_jax(_integer_power),
    "polynomial": in_jax(_polynomial),
    "digamma": in_jax(_digamma),
}
