"""How far the runs of one algorithm have come."""

from dataclasses import dataclass, field
from typing import Any

from jaxga.engine.budget import Budget
from jaxga.engine.goal import Standing
from jaxga.objectives.trials import Trials
from jaxga.running.recorder import Recorder


@dataclass(frozen=True)
class Progress:
    """All runs of one algorithm between two generations: a value, which Ctrl-C cannot spoil.

    Attributes:
        states: `None` until the first populations are evaluated.
        seconds: The time that they have taken.
        trials: Those of a Python objective, in whole generations.
        spare: The evaluations that each run has made of the next generation, if it ends with those.
    """

    states: Any = None
    recorder: Recorder = field(default_factory=Recorder)
    seconds: float = 0
    standing: Standing | None = None
    trials: Trials = field(default_factory=Trials)
    spare: int = 0

    @property
    def generation(self) -> int:
        return self.recorder.last

    def stop_reason(self, budget: Budget) -> str | None:
        """Return why no run can go on, if none can."""
        if self.standing is not None and self.standing.stopped.all():
            return "goal"
        if (self.generation, self.spare) >= (budget.generations, budget.spare):
            return budget.stop_reason
        return "seconds" if self.seconds >= budget.seconds else None
