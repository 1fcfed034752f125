"""Tables for users: trials and sets of solutions, with text that stays text in a spreadsheet."""

import numbers
from collections.abc import Iterator, Mapping
from typing import Any

import jax
import numpy as np
import pandas as pd

from jaxga.analysis.sweep import Name
from jaxga.objectives import answers, trials
from jaxga.objectives.trials import Columns, Status

_OWN = "algorithm", "run", "generation", "violation", "status", "seconds", "error"
_TOLD = "value", "features", "aux"


class Table(pd.DataFrame):
    """A data frame whose exports put an apostrophe before text that looks like a formula."""

    @property
    def _constructor(self) -> type["Table"]:
        return Table

    def to_csv(self, *arguments: Any, **options: Any) -> Any:
        return self._as_text().to_csv(*arguments, **options)

    def to_excel(self, *arguments: Any, **options: Any) -> None:
        self._as_text().to_excel(*arguments, **options)

    def _as_text(self) -> pd.DataFrame:
        frame = pd.DataFrame(self, copy=True)
        for place, dtype in enumerate(frame.dtypes):
            if dtype.kind == "O":
                cells = list(map(_as_text, frame.iloc[:, place]))
                frame.isetitem(place, pd.Series(cells, frame.index, object))
        return frame.rename(index=_as_text, columns=_as_text)


def of_trials(columns: Columns, solutions: Any) -> Table:
    """Return a row for each trial, given the solutions that their genomes stand for."""
    violations, repeated = trials.violations(columns), columns["repeat"] > 0
    status = np.array([one.name.lower() for one in Status], object)[columns["status"]]
    answered = np.isin(columns["status"], [Status.OK, Status.CACHED])
    status[answered & (violations > 0)] = "infeasible"
    status[answered & repeated] = "repeat"
    table = {"run": columns["run"].astype(int), "generation": columns["generation"]}
    table |= _settings(solutions)
    table |= _flat("value", columns.get("objectives", columns["value"]))
    table |= {"violation": violations, "status": status.astype(str)}
    table["seconds"] = columns["seconds"].astype(float)
    if "error" in columns and columns["error"].any():
        table["error"] = np.strings.decode(columns["error"], errors="ignore")
    for name in sorted(
        name for name in columns if name == "features" or name.startswith(answers.AUX)
    ):
        given = columns[answers.GIVEN + name]
        for own, column in _flat(answers.label(name), columns[name]):
            with_gaps = column if column.dtype.kind in "fc" else pd.array(column)
            table[own] = column if given.all() else pd.Series(with_gaps).where(given)
    return Table(table)


def of_solutions(runs: list[tuple[Any, dict[str, Any]]]) -> Table:
    """Return a row for each solution of each run, given what the objective told of them."""

    def of_run(run: int, solutions: Any, told: dict[str, Any]) -> pd.DataFrame:
        table = {"run": np.full(len(told["value"]), run)} | _settings(solutions)
        for name, tree in told.items():
            for path, leaf in jax.tree.leaves_with_path(tree):
                table |= _flat(".".join(filter(None, [name, _dotted(path)])), leaf)
        return pd.DataFrame(table)

    return Table(pd.concat([of_run(run, *own) for run, own in enumerate(runs)], ignore_index=True))


def stacked(label: str, frames: Mapping[Any, pd.DataFrame | None]) -> Table:
    """Return the rows of all the frames, each `labelled` with the name of its own."""
    names = [name for name, own in frames.items() if own is not None for _ in own.index]
    return labelled(Table(pd.concat(frames.values(), ignore_index=True)), label, names)


def labelled(table: Table, label: str, names: list[Any]) -> Table:
    """Put first a column of names, and then one for each setting of a sweep that they are from."""
    swept = [name.settings if isinstance(name, Name) else {} for name in names]
    columns = {label: [str(name) if isinstance(name, Name) else name for name in names]}
    for setting in dict.fromkeys(setting for own in swept for setting in own):
        taken = setting in table or setting in columns
        columns[setting + "_setting" * taken] = [own.get(setting) for own in swept]
    for place, (name, column) in enumerate(columns.items()):
        table.insert(place, name, column)
    return table


def _settings(solutions: Any) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for path, leaf in jax.tree.leaves_with_path(solutions):
        for own, column in _flat(_dotted(path) or "x", leaf):
            while own in table or own in _OWN or own.partition(".")[0].partition("[")[0] in _TOLD:
                own = f"x.{own}"
            table[own] = pd.Series(column, dtype=object) if column.dtype == object else column
    return table


def _dotted(path: Any) -> str:
    return jax.tree_util.keystr(path, simple=True, separator=".")


def _flat(name: str, array: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    for index in np.ndindex(array.shape[1:]):
        yield name + (str(list(index)).replace(" ", "") if index else ""), array[:, *index]


def _as_text(cell: Any) -> Any:
    formula = not isinstance(cell, numbers.Number) and str(cell).startswith(tuple("=+-@\t\r"))
    return f"'{cell}" if formula else cell
