"""A fixed rule, from sizes and work alone, for whether one kernel beats XLA.

A block has one multiprocessor to itself and pays little between stages. XLA spreads each stage over
the whole card, but launches a kernel for it. A loop of unknown length counts as one turn.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from jaxga.kernel.graph import WARP
from jaxga.kernel.models import Model
from jaxga.kernel.program import Barrier, Step, stages_in, walk

_CYCLES_A_SECOND = 1.5e9
_BARRIER, _LAUNCH = 100, 4000  # cycles
_INSTRUCTIONS_A_CYCLE = 64  # of one multiprocessor
_PRODUCT_ADVANTAGE = 16  # of XLA's tiled matrix products over plain sums
_THREADS, _CROWDED_THREADS = range(64, 513), range(64, 257)


@dataclass(frozen=True)
class Cost:
    """What one block does.

    Attributes:
        work: Its instructions, over all threads.
        products: How many of those are in matrix products.
        barriers: The barriers that it passes.
        width: How many threads its usual instruction could keep busy.
    """

    work: float
    products: float
    barriers: float
    width: float

    @classmethod
    def of(cls, steps: Sequence[Step]) -> Self:
        stages = [(stage, stage.work * turns) for stage, turns in stages_in(steps)]
        total = sum(work for _, work in stages) or 1
        return cls(
            work=total,
            products=sum(work for stage, work in stages if stage.product),
            barriers=sum(turns for step, turns in walk(steps) if isinstance(step, Barrier)),
            width=sum((stage.count or WARP) * work for stage, work in stages) / total,
        )

    def threads(self, model: Model, blocks: int) -> int:
        """Return the size of a block: smaller if several can share a multiprocessor and overlap."""
        allowed = _CROWDED_THREADS if blocks > model.multiprocessors else _THREADS
        return min(max(2 ** math.ceil(math.log2(max(self.width / 2, 1))), allowed[0]), allowed[-1])

    def seconds(self, model: Model, blocks: int) -> float:
        """Return the estimate for one kernel."""
        waves = math.ceil(blocks / model.multiprocessors)
        cycles = waves * self.work / _INSTRUCTIONS_A_CYCLE + _BARRIER * self.barriers
        return max(cycles, 1) / _CYCLES_A_SECOND

    def advantage(self, model: Model, blocks: int) -> float:
        """Return how many times as long XLA is estimated to take."""
        work = self.work - self.products * (1 - 1 / _PRODUCT_ADVANTAGE)
        cycles = blocks / model.multiprocessors * work / _INSTRUCTIONS_A_CYCLE
        return (cycles + _LAUNCH * self.barriers) / _CYCLES_A_SECOND / self.seconds(model, blocks)
