"""Kinds of objective, calling them, and checking what comes back."""

from jaxga.objectives.kinds import Chunked, Constrained, External, Moving, Noisy, Objective, Sharded
from jaxga.objectives.task import Task, as_task
from jaxga.objectives.values import evaluations, violation

__all__ = [
    "Chunked",
    "Constrained",
    "External",
    "Moving",
    "Noisy",
    "Objective",
    "Sharded",
    "Task",
    "as_task",
    "evaluations",
    "violation",
]
