"""Saving runs, and resuming them if the file is theirs."""

import os
import tempfile
import time
import warnings
from collections.abc import Hashable, Mapping
from pathlib import Path
from typing import Any

import jax
import numpy as np

from jaxga.engine.algorithm import Algorithm
from jaxga.running import transfer
from jaxga.running.budget import Budget
from jaxga.running.checkpoints import archive, stored
from jaxga.running.checkpoints.archive import CheckpointError
from jaxga.running.checkpoints.identity import as_text, difference, identify, recognizes
from jaxga.running.driver import Progress
from jaxga.running.recorder import Recorder
from jaxga.running.runs import DrivenRuns, Runs

_SECONDS_BETWEEN_SAVES = 10.0
_WORK_PER_SAVE = 20  # so that saving takes no more than 5% of the time


class Checkpoint:
    """One file, with an entry for each algorithm that has started.

    All that the file holds is checked when it is opened, before anything is written.
    """

    def __init__(self, path: Any, searches: Mapping[Hashable, tuple[Runs, Algorithm]]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"checkpoint must be a path; got {path!r}")
        self.path = Path(path).expanduser().resolve()
        self._runs = {as_text(name): runs for name, (runs, _) in searches.items()}
        if len(self._runs) < len(searches):
            raise ValueError("with a checkpoint, the algorithms' names must differ as text")
        self._identities = {as_text(name): identify(*pair) for name, pair in searches.items()}
        self._entries: dict[str, dict[str, Any]] = {}
        self._arrays: dict[str, Any] = {}
        self._interval, self._unwritten = _SECONDS_BETWEEN_SAVES, False
        if self.path.exists():
            self._open()
        reached = {name: entry["generation"] for name, entry in self._entries.items()}
        if not transfer.same_everywhere([reached.get(name, -1) for name in self._runs]):
            raise CheckpointError(self.path, "is not the same file in every process")

    def entry(self, name: Hashable) -> dict[str, Any] | None:
        return self._entries.get(as_text(name))

    def require_writable(self) -> None:
        if transfer.leads():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path.parent).close()

    def require_earlier(self, name: Hashable, progress: Progress) -> None:
        """Refuse a file that holds anything but an earlier state of these runs."""
        entry = self.entry(name)
        if entry is None or entry["generation"] < 0:
            return
        if entry["generation"] > progress.generation:
            cause = f"has {entry['generation'] + 1:,} tells, more than this loop: load it instead"
            raise CheckpointError(self.path, cause)
        recorded = Recorder().due(entry["generation"]), progress.recorder.generations
        _, there, here = np.intersect1d(*recorded, return_indices=True)
        for column, held in self._arrays[as_text(name)]["history"].items():
            own = progress.recorder.columns[column]
            if not np.array_equal(held[:, there], own[:, here], equal_nan=True):
                raise CheckpointError(self.path, "is from a loop that was told other values")

    def require_within(self, name: Hashable, budget: Budget) -> None:
        entry = self.entry(name)
        if entry and entry["generation"] > budget.generations:
            raise CheckpointError(
                self.path,
                f"is at generation {entry['generation']:,}, and this budget of "
                f"{budget.stop_reason} ends at {budget.generations:,}",
            )

    def resume(self, name: Hashable) -> Progress | None:
        """Return the runs as they were saved, if they had been evaluated."""
        entry, runs = self.entry(name), self._runs[as_text(name)]
        if entry is None or entry["generation"] < 0:
            return None
        arrays, runs.error = self._arrays[as_text(name)], entry["error"]
        recorder = Recorder(Recorder().due(entry["generation"]), arrays["history"])
        return Progress(runs.scatter(arrays["state"]), recorder, entry["seconds"])

    def offer(self, name: Hashable, progress: Progress, last: bool = False) -> None:
        """Save if it is time to. A failure to write ends nothing: the runs are still good."""
        entry, began = self.entry(name), time.perf_counter()
        if entry and not last and progress.seconds - entry["seconds"] < self._interval:
            return
        if not entry or entry["generation"] < progress.generation:
            self.hold(name, progress)
        try:
            self.write()
        except OSError as error:
            message = f"could not write the checkpoint {self.path}, which stays as it was: {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=2)
        cost = transfer.agreed(time.perf_counter() - began) if entry else 0  # the first compiles
        self._interval = max(_SECONDS_BETWEEN_SAVES, _WORK_PER_SAVE * cost)

    def hold(self, name: Hashable, progress: Progress, waiting: bool = False) -> None:
        """Take the runs as they stand, for the next `write`."""
        name = as_text(name)
        runs = self._runs[name]
        entry = {
            "name": name,
            "identity": self._identities[name],
            "generation": progress.generation,
            "seconds": progress.seconds,
            "goal": _goal(runs),
            "level": bool(np.ptp(progress.generations(runs.search, runs.count)) == 0),
            "waiting": waiting,
            "error": runs.error,
        }
        arrays = stored.arrays_of(runs, progress)
        self._entries[name], self._arrays[name], self._unwritten = entry, arrays, True

    def write(self) -> None:
        if self._unwritten and transfer.leads():
            arrays = stored.named([self._arrays[name] for name in self._entries])
            archive.write(self.path, list(self._entries.values()), arrays)
        self._unwritten = False

    def _open(self) -> None:
        entries, arrays = archive.read(self.path)
        try:
            for index, entry in enumerate(entries):
                self._check(entry)
                name, generation = entry["name"], entry["generation"]
                self._arrays[name] = stored.taken(arrays, index, self._runs[name], generation)
                self._entries[name] = entry
            if arrays or not entries:
                raise ValueError("its header does not list its arrays")
        except CheckpointError:
            raise
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            cause = f"is damaged ({type(error).__name__}: {error})"
            raise CheckpointError(self.path, cause) from error
        for name, held in self._arrays.items():
            runs = self._runs[name]
            if isinstance(runs, DrivenRuns) and not recognizes(runs, **held["witnesses"]):
                cause = "is from another objective: its solutions have other values or violations"
                raise CheckpointError(self.path, cause)

    def _check(self, entry: dict[str, Any]) -> None:
        name, generation, seconds = entry["name"], entry["generation"], entry["seconds"]
        if name not in self._runs:
            held = "one unnamed algorithm" if name == as_text("") else f"the algorithm {name}"
            raise CheckpointError(self.path, f"holds {held}, which this call does not")
        if cause := difference(entry["identity"], self._identities[name]):
            raise CheckpointError(self.path, cause)
        if not (type(generation) is int and -1 <= generation < 2**62 and 0 <= seconds < 1e12):
            raise ValueError(f"it claims {generation} generations in {seconds} seconds")
        if not (isinstance(entry["error"], str | None) and isinstance(entry["waiting"], bool)):
            raise TypeError("its header has a field of the wrong type")
        if not entry["level"] and entry["goal"] != _goal(self._runs[name]):
            raise CheckpointError(
                self.path,
                "has runs that a target or patience stopped at different generations, "
                "so they can go on only with the same target and patience",
            )


def _goal(runs: Runs) -> str:
    return as_text(jax.tree.leaves(runs.search.goal))
