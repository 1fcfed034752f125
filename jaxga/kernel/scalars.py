"""C's types and literals for NumPy's."""

from typing import Any

import jax
import numpy as np

from jaxga.kernel.graph import Unfusable

BOOL, INT32, UINT32, UINT64 = map(np.dtype, ("bool", "int32", "uint32", "uint64"))

# The prelude defines the short names.
_C_TYPES = {"bool": "bool", "bfloat16": "bf16"} | {
    f"{family}{bits}": f"{family[0]}{bits}"
    for family in ("int", "uint", "float")
    for bits in (8, 16, 32, 64)
}


def element_type(dtype: Any) -> np.dtype:
    """Return the type in which a kernel holds these elements.

    A Threefry key is one 64-bit element, so that arrays of keys move as any others do.
    """
    if jax.dtypes.issubdtype(dtype, jax.dtypes.prng_key) and dtype.name == "key<fry>":
        return UINT64
    if dtype.name not in _C_TYPES:
        raise Unfusable(f"a kernel has no type {dtype.name}")
    if jax.dtypes.canonicalize_dtype(dtype) != dtype:  # the rules in JAX would narrow it
        raise Unfusable(f"it uses {dtype.name} while x64 is off")
    return np.dtype(dtype)


def kind(dtype: np.dtype) -> str:
    """Return NumPy's letter for a kind of number; to NumPy, bfloat16 is none."""
    return "f" if dtype.name == "bfloat16" else dtype.kind


def c_type(dtype: np.dtype) -> str:
    return _C_TYPES[dtype.name]


def literal(value: Any, dtype: np.dtype) -> str:
    scalar = np.asarray(value).astype(dtype)
    if kind(dtype) != "f":
        return f"({c_type(dtype)}){int(scalar)}{'' if abs(int(scalar)) < 2**31 else 'ULL'}"
    if np.isfinite(scalar):
        return f"({c_type(dtype)}){float(scalar)!r}"
    bits = scalar.view(f"u{dtype.itemsize}")
    return f"bit_cast<{c_type(dtype)}>({literal(bits, bits.dtype)})"
