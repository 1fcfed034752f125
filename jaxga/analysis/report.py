"""What every search says of itself, whether its answer is one solution or many."""

import dataclasses
import functools
import html
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple, Self

import jax
import numpy as np

from jaxga.analysis.candidates import Candidates
from jaxga.analysis.history import History
from jaxga.base import rows

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from pandas import DataFrame


class Ranking(NamedTuple):
    """What the runs of several algorithms are compared by.

    Attributes:
        scores: For each algorithm, a number for each run; NaN where nothing was feasible.
        reference: What those were measured from, if anything.
    """

    title: str
    maximize: bool
    scores: dict[Any, np.ndarray]
    reference: Any = None

    def median_run(self, name: Any) -> int:
        """Return the run in the middle of an algorithm's; of two, the worse."""
        scores = self.scores[name]
        return int(np.argsort(-scores if self.maximize else scores)[len(scores) // 2])


@dataclasses.dataclass(frozen=True, eq=False, repr=False, kw_only=True)
class Report(ABC):
    """The base of `Result`, `Front` and `Archive`. With `runs=n`, `report[i]` is one run.

    Attributes:
        feasible: Whether the answer has a value and meets the constraints.
        violation: Its summed excess over the constraints: 0 if it meets them, or there are none.
        evaluations: How many solutions were evaluated.
        generations: How many generations followed the first population.
        stop_reason: The name of the stop that was met; `"interrupted"` after Ctrl-C; `"failed"`
            if every evaluation failed; `"callback"`; `"running"` in a result that a callback is
            given; `"error"` in one that an exception carries; `"caller"` from `AskTell`.
        failed: How many evaluations gave NaN or raised.
        unrepaired: How many children uniqueness could not move far enough.
        history: The course of the run.
        maximize: Whether larger values are better.
        candidates: What `population` and `trials` are read from.
        error: The traceback of the first `External` evaluation that raised, or `None`.
    """

    feasible: Any
    violation: Any
    evaluations: Any
    generations: Any
    stop_reason: Any
    failed: Any
    unrepaired: Any
    history: History
    maximize: Any
    candidates: Candidates
    error: str | None = None

    _SHARED: ClassVar[tuple[str, ...]] = "history", "maximize", "candidates", "error"

    @property
    def runs(self) -> int | None:
        """The length of the leading axis, or `None` for a single run."""
        return len(self.feasible) if np.ndim(self.feasible) else None

    @functools.cached_property
    def population(self) -> Any:
        """The solutions of the last population. A device sends them when they are first read."""
        solutions = self.candidates.solutions(1)
        return solutions if self.runs is not None else rows.take(solutions, 0)

    @functools.cached_property
    def trials(self) -> "DataFrame | None":
        """A row for each evaluation of a Python objective; `None` for a JAX objective.

        The columns are `run`, `generation`, one for each setting, `value`, `violation`, `status`
        and `seconds`, and then any errors, features and aux.
        """
        from jaxga.analysis import tables

        tried = self.candidates.trials()
        return tried and tables.of_trials(*tried)

    @classmethod
    @abstractmethod
    def ranking(cls, reports: Mapping[Any, Self], reference: Any) -> Ranking:
        """Return what a study compares such reports by."""

    @classmethod
    @abstractmethod
    def plot_all(cls, reports: Mapping[Any, Self], ranking: Ranking, **style: Any) -> "Figure":
        """Return a study's usual plot of such reports."""

    def __getitem__(self, index: Any) -> Self:
        runs = np.arange(len(self))[index]
        names = [field.name for field in dataclasses.fields(self) if field.name not in self._SHARED]
        # A run that stopped before the others repeats its last row.
        recorded = self.history.generation[runs].argmax(axis=-1).max(initial=0) + 1
        history = History({name: column[runs, :recorded] for name, column in self.history.items()})
        own = {name: self._of_runs(name, runs) for name in names}
        return dataclasses.replace(
            self, history=history, candidates=self.candidates.of_runs(runs), **own
        )

    def __iter__(self) -> Iterator[Self]:
        return (self[run] for run in range(len(self)))

    def __len__(self) -> int:
        if self.runs is None:
            raise TypeError("this result is a single run; pass runs= to get several")
        return self.runs

    def __bool__(self) -> bool:
        return True

    def __repr__(self) -> str:
        title, facts = self._summary()
        indent = "\n" + " " * 15
        facts |= self._course()
        lines = (f"  {name:<13}{text.replace(chr(10), indent)}" for name, text in facts.items())
        return "\n".join([title, *lines])

    def _repr_html_(self) -> str:
        title, facts = self._summary()
        cells = "".join(
            f"<tr><th>{name}</th><td style='text-align:left'>{html.escape(text)}</td></tr>"
            for name, text in (facts | self._course()).items()
        )
        return f"<p>{title}</p><table>{cells}</table>"

    @abstractmethod
    def _summary(self) -> tuple[str, dict[str, str]]:
        """Return a title, and some facts about the answer."""

    @property
    def _title(self) -> str:
        several = "" if self.runs is None else f" of {self.runs} run{'s' * (self.runs != 1)}"
        return type(self).__name__ + several

    def _course(self) -> dict[str, str]:
        facts = {
            "evaluations": f"{span(self.evaluations)} in {span(self.generations)} generations",
            "stopped by": ", ".join(np.unique(self.stop_reason)),
        }
        if not np.all(self.feasible):
            facts["infeasible"] = f"{np.sum(~np.asarray(self.feasible))} of {self.runs or 1} runs"
        if np.any(self.failed):
            facts["failed"] = f"{np.sum(self.failed):,} evaluations gave NaN or raised"
        if np.any(self.unrepaired):
            facts["unrepaired"] = f"{np.sum(self.unrepaired):,} children stayed too near another"
        return facts

    def _of_runs(self, name: str, runs: Any) -> Any:
        def pick(array: np.ndarray) -> Any:
            picked = array[runs, ...]
            return picked.item() if picked.ndim == 0 else picked

        return jax.tree.map(pick, getattr(self, name))


def span(counts: Any) -> str:
    return " to ".join(f"{count:,}" for count in sorted({np.min(counts), np.max(counts)}))
