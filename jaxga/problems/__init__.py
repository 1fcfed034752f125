"""Test functions, each a JAX function of one solution."""

from jaxga.problems.classic import rastrigin, sphere

__all__ = ["rastrigin", "sphere"]
