"""Kinds of objective, calling them, and checking what comes back."""

from jaxga.objectives.kinds import Constrained, External, Moving, Noisy, Objective
from jaxga.objectives.task import Task, as_task
from jaxga.objectives.values import as_scores, one_value, values_for, violation

__all__ = [
    "Constrained",
    "External",
    "Moving",
    "Noisy",
    "Objective",
    "Task",
    "as_scores",
    "as_task",
    "one_value",
    "values_for",
    "violation",
]
