"""A compiler from JAX functions to CUDA kernels, in which each thread block is one call.

It is for many calls of a function that is long but narrow. A block keeps its arrays in shared
memory, and pays a barrier where XLA would launch a kernel.
"""

from jaxga.kernel.card import Card, card_of
from jaxga.kernel.graph import Unfusable
from jaxga.kernel.launching import over_blocks
from jaxga.kernel.models import MODELS, Model
from jaxga.kernel.self_test import require_sound
from jaxga.kernel.translation import Kernel, translate

__all__ = [
    "MODELS",
    "Card",
    "Kernel",
    "Model",
    "Unfusable",
    "card_of",
    "over_blocks",
    "require_sound",
    "translate",
]
