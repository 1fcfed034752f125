"""What the compiler needs to know of a card."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Model:
    """A kind of NVIDIA GPU.

    Attributes:
        architecture: Its compute capability, as NVRTC names it.
        shared_bytes: The most shared memory that a block can ask for.
    """

    name: str
    architecture: str
    multiprocessors: int
    shared_bytes: int


MODELS = {
    model.name: model
    for model in (
        Model("T4", "sm_75", 40, 64 * 1024),
        Model("L4", "sm_89", 58, 99 * 1024),
        Model("A100", "sm_80", 108, 163 * 1024),
        Model("H100", "sm_90", 132, 227 * 1024),
    )
}
