"""Kinds of genome, one to a file."""

from jaxga.spaces.real import Real
from jaxga.spaces.space import Space

__all__ = ["Real", "Space"]
