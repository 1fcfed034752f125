"""Kinds of genome, one to a file."""

from jaxga.spaces.binary_coded import BinaryCoded
from jaxga.spaces.bit_string import BitString
from jaxga.spaces.bits import Bits
from jaxga.spaces.real import Real
from jaxga.spaces.space import Space

__all__ = ["BinaryCoded", "BitString", "Bits", "Real", "Space"]
