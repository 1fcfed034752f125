"""From what Python code gives for solutions to the columns of trials, and back to its `aux`."""

import ast
import math
from collections.abc import Iterator, Mapping
from operator import length_hint
from typing import Any

import jax
import numpy as np

from jaxga.members.evaluation import Evaluation, Expected, total
from jaxga.objectives import trials, values
from jaxga.objectives.trials import Columns, Status

AUX, GIVEN = "aux/", "given/"  # an integer has no NaN, so a second column says where it was given

# The steps to a leaf: a key or a field's name, `[i]` in a list, or `(i,)` in a tuple.
Path = tuple[Any, ...]


class Reader:
    """Reads the answers of one objective, whose features and aux must keep their shapes."""

    def __init__(self, expected: Expected = values.ONE_VALUE) -> None:
        self.expected, self._bare = expected, not expected.has_elites
        self._shapes: dict[str, tuple[int, ...]] = {}
        self._latest: tuple[list[str], Any] = [], None  # the names and the structure of an aux

    def of_one(self, given: Any) -> Columns:
        if self._bare and isinstance(given, int | float) and not math.isnan(given):  # most answers
            return {"value": np.array([given], float), "status": np.array([Status.OK], np.uint8)}
        evaluation = values.one_evaluation(given, [], np, self.expected)
        return self._columns(jax.tree.map(lambda leaf: np.asarray(leaf)[None], evaluation))

    def of_batch(self, name: str, given: Any, shape: tuple[int, ...]) -> Columns:
        """Read values, an `Evaluation` of arrays or lists of `Evaluation`s, as one run of rows."""
        of_objects = getattr(getattr(given, "dtype", None), "kind", None) == "O"
        if of_objects or isinstance(given, Iterator):
            given = given.tolist() if of_objects else list(given)
        vectors = self.expected.objectives is not None and isinstance(given, list | tuple)
        if vectors or _lists_evaluations(given):
            return trials.joined(map(self.of_one, _entries(name, given, shape)))
        evaluation = values.evaluations(given, None, shape, np, name, self.expected)
        flat = jax.tree.map(lambda leaf: leaf.reshape(-1, *leaf.shape[len(shape) :]), evaluation)
        return self._columns(flat)

    def is_single(self, given: Any) -> bool:
        """Whether this is what an objective gives for one solution, and no batch of one."""
        value = given.value if isinstance(given, Evaluation) else given
        if isinstance(value, Iterator):
            return False
        if not (isinstance(value, list | tuple) or np.ndim(value)):
            return True
        return self.expected.objectives is not None and len(value) > 1

    def expect(self, columns: Columns) -> None:
        """Raise unless each column's rows have the shape that they had before."""
        for name, column in columns.items():
            if (before := self._shapes.setdefault(name, column.shape[1:])) != column.shape[1:]:
                raise ValueError(
                    f"Evaluation: {label(name)} must have one shape for all solutions; "
                    f"got {column.shape[1:]} after {before}"
                )

    def aux(self, columns: Mapping[str, np.ndarray] | None) -> Any:
        """Return aux from its columns: in the structure last given, or else in plain containers."""
        if not columns:
            return None
        names, structure = self._latest
        if set(names) == set(columns):
            return structure.unflatten(columns[name] for name in names)
        return _nested([(_path(name), column) for name, column in columns.items()])

    def _columns(self, evaluation: Evaluation) -> Columns:
        aux = {AUX + repr(path): leaf for path, leaf in _leaves(evaluation.aux)}
        given = {"violation": evaluation.violation, "features": evaluation.features} | aux
        columns = {name: column for name, column in given.items() if column is not None}
        value = evaluation.value
        vectors = {"objectives": value} if value.ndim == 2 else {}
        self.expect(columns | vectors)
        for name in [name for name in columns if name != "violation"]:
            columns[GIVEN + name] = np.ones(len(columns[name]), bool)
        if aux:
            self._latest = list(aux), jax.tree.structure(evaluation.aux)
        return rated(columns | vectors | {"value": total(value, np) if vectors else value})


def rated(columns: Columns, margins: np.ndarray | None = None) -> Columns:
    """Return the columns with any further violations added, and with the status that follows."""
    if margins is not None:
        columns = columns | {"violation": trials.violations(columns) + margins}
    failed = np.isnan(columns["value"]) | np.isnan(trials.violations(columns))
    return columns | {"status": np.where(failed, Status.FAILED, Status.OK).astype(np.uint8)}


def label(name: str) -> str:
    """Return a column's name for people to read, such as `aux.losses.0`."""
    if not name.startswith(AUX):
        return name
    return ".".join(
        ["aux", *(str(s[0] if isinstance(s, list | tuple) else s) for s in _path(name))]
    )


def _entries(name: str, given: Any, shape: tuple[int, ...]) -> list[Any]:
    """Return what nested lists hold for each solution of a batch of that shape."""
    if not shape:
        return [given]
    if not hasattr(given, "__len__") or len(given) != shape[0]:
        raise ValueError(
            f"{name} must hold an entry for each of the {shape[0]} "
            f"{'runs' if shape[1:] else 'solutions'}; got {length_hint(given, 1)}"
        )
    return [entry for own in given for entry in _entries(name, own, shape[1:])]


def _lists_evaluations(given: Any) -> bool:
    listed = isinstance(given, list | tuple)
    return listed and any(isinstance(x, Evaluation) or _lists_evaluations(x) for x in given)


def _path(name: str) -> Path:
    return ast.literal_eval(name.removeprefix(AUX))


def _leaves(node: Any, path: Path = ()) -> Iterator[tuple[Path, np.ndarray]]:
    if isinstance(node, np.ndarray):
        yield path, node
        return
    for (key,), child in jax.tree.leaves_with_path(node, lambda other: other is not node):
        step: Any = jax.tree_util.keystr((key,), simple=True)
        if isinstance(key, jax.tree_util.SequenceKey):
            step = [key.idx] if isinstance(node, list) else (key.idx,)
        elif type(getattr(key, "key", None)) is int:
            step = key.key
        yield from _leaves(child, (*path, step))


def _nested(leaves: list[tuple[Path, np.ndarray]]) -> Any:
    steps = [path[0] for path, _ in leaves if path]
    if not steps:
        return leaves[0][1] if leaves else None

    def under(step: Any) -> Any:
        return _nested([(path[1:], leaf) for path, leaf in leaves if path[:1] == (step,)])

    if all(type(step) is type(steps[0]) and isinstance(step, list | tuple) for step in steps):
        kind = type(steps[0])
        return kind(under(kind([index])) for index in range(max(steps)[0] + 1))
    return {str(step) if isinstance(step, list) else step: under(step) for step in steps}
