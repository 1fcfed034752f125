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

from jaxga.base import transfer
from jaxga.engine.algorithm import Algorithm
from jaxga.engine.budget import Budget
from jaxga.running.loop import Progress
from jaxga.running.recorder import Recorder
from jaxga.running.runs import Runs
from jaxga.storage import archive, identity, migrations, settings
from jaxga.storage.archive import CheckpointError, Entry
from jaxga.storage.settings import as_text

_SECONDS_BETWEEN_SAVES = 10.0
_WORK_PER_SAVE = 20  # so that saving takes no more than 5% of the time


class Checkpoint:
    """One file, with an entry for each algorithm that has started.

    Attributes:
        algorithms: Those that were asked for, but with each preset as the file has it.
    """

    def __init__(self, path: Any, asked: Mapping[Hashable, Algorithm]) -> None:
        if not isinstance(path, str | os.PathLike):
            raise TypeError(f"checkpoint must be a path; got {path!r}")
        self.path, self._asked = Path(path).expanduser().resolve(), asked
        names = {as_text(name): name for name in asked}
        if len(names) < len(asked):
            raise ValueError("with a checkpoint, the algorithms' names must differ as text")
        self._entries: dict[Hashable, Entry] = {}
        self._runs: dict[Hashable, Runs] = {}
        self._interval, self._unwritten = _SECONDS_BETWEEN_SAVES, False
        self.algorithms = dict(asked)
        with archive.if_whole(self.path):
            for entry in archive.read(self.path) if self.path.exists() else ():
                if entry.name not in names:
                    unnamed = entry.name == as_text("")
                    held = "one unnamed algorithm" if unnamed else f"the algorithm {entry.name}"
                    raise CheckpointError(self.path, f"holds {held}, which this call does not")
                ga = asked[name := names[entry.name]]
                self._entries[name] = migrations.of_header(entry, ga)
                self.algorithms[name] = settings.as_stored(ga, entry.preset, entry.identity)
        if not transfer.same_everywhere([self.generation(name) for name in asked]):
            raise CheckpointError(self.path, "is not the same file in every process")

    def entry(self, name: Hashable) -> Entry | None:
        return self._entries.get(name)

    def generation(self, name: Hashable) -> int:
        return self._entries[name].generation if name in self._entries else -1

    def is_widened(self, name: Hashable) -> bool:
        return name in self._entries and self._entries[name].widened

    def attach(self, name: Hashable, runs: Runs, budget: Budget | None = None) -> None:
        """Take the runs of an algorithm, and check that what the file holds is theirs."""
        self._runs[name] = runs
        if not (entry := self.entry(name)):
            return
        with archive.if_whole(self.path):
            cause = settings.difference(entry.identity, self._identity(name))
        if not entry.level and entry.goal != _goal(runs):
            cause = cause or (
                "has runs that a target or patience stopped at different generations, "
                "so they can go on only with the same target and patience"
            )
        if cause:
            raise CheckpointError(self.path, cause)
        if entry.generation >= 0:
            with archive.if_whole(self.path):
                entry.arrays = self._structured(entry, runs)
        if cause := identity.difference(entry, runs.reading, runs.outcomes):
            raise CheckpointError(self.path, cause)
        if budget and entry.generation > budget.generations:
            ends = f"this budget of {budget.stop_reason} ends at {budget.generations:,}"
            raise CheckpointError(self.path, f"is at generation {entry.generation:,}, and {ends}")

    def require_writable(self) -> None:
        if transfer.leads():
            self.path.parent.mkdir(parents=True, exist_ok=True)
            tempfile.TemporaryFile(dir=self.path.parent).close()

    def resume(self, name: Hashable) -> Progress | None:
        """Return the runs as they were saved, if they had been evaluated."""
        if self.generation(name) < 0:
            return None
        entry, runs = self._entries[name], self._runs[name]
        recorder = Recorder(Recorder().due(entry.generation), entry.arrays["history"])
        runs.error = entry.error
        return Progress(runs.scatter(entry.arrays["state"]), recorder, entry.seconds)

    def offer(self, name: Hashable, progress: Progress, last: bool = False) -> None:
        """Save if it is time to. A failure to write ends nothing: the runs are still good."""
        entry, began = self.entry(name), time.perf_counter()
        if entry and not last and progress.seconds - entry.seconds < self._interval:
            return
        if self.generation(name) < progress.generation:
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
        runs, arrays = self._runs[name], {}
        if progress.generation >= 0:
            state = runs.gather(progress.states)
            probes = dict(zip(("genomes", "outcomes"), runs.probes(state) or (), strict=False))
            arrays = {"state": state, "history": progress.recorder.columns, "probes": probes}
        self._unwritten = True
        self._entries[name] = Entry(
            name=as_text(name),
            identity=self._identity(name),
            generation=progress.generation,
            seconds=progress.seconds,
            goal=_goal(runs),
            level=bool(np.ptp(progress.generations(runs)) == 0),
            waiting=waiting,
            error=runs.error,
            preset=settings.preset_of(self._asked[name]),
            widened=runs.x64 and not jax.config.jax_enable_x64,
            digests=identity.digests(runs.reading),
            arrays=arrays,
        )

    def write(self) -> None:
        if self._unwritten and transfer.leads():
            archive.write(self.path, list(self._entries.values()))
        self._unwritten = False

    def _identity(self, name: Hashable) -> settings.Settings:
        runs = self._runs[name]
        search = runs.search.replace(ga=self.algorithms[name])
        with runs.locally():
            return settings.of_search(search, runs.kind, runs.key.words, runs.count)

    def _structured(self, entry: Entry, runs: Runs) -> dict[str, Any]:
        state, row = runs.shapes(any(name.endswith("/scores/violations") for name in entry.arrays))
        with runs.settings():
            genomes = jax.eval_shape(lambda state: state.evaluated()[0].genomes, state)
        probes = len(entry.arrays.get("probes/outcomes", ()))
        wanted = {
            "state": archive.reshaped(state, runs.count),
            "history": archive.reshaped(row, runs.count, len(Recorder().due(entry.generation))),
        }
        if runs.kind != "AskTell":
            wanted["probes"] = {
                "genomes": archive.reshaped(genomes, probes, dropped=1),
                "outcomes": archive.reshaped(row["best"], probes, 2),
            }
        return archive.structured(migrations.of_arrays(entry, archive.named(wanted)), wanted)


def _goal(runs: Runs) -> str:
    goal = runs.search.goal
    return as_text([goal.target, goal.patience] if goal else [])
