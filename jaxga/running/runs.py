"""All the runs of one algorithm, whether their objective is compiled or in Python."""

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import jax
import numpy as np

from jaxga.analysis.conclusion import conclude
from jaxga.analysis.report import Report
from jaxga.base import devices, transfer
from jaxga.base.functions import Reading
from jaxga.engine.goal import REASONS, Standing
from jaxga.engine.search import Outcome, Search
from jaxga.running.progress import Progress
from jaxga.running.recorder import Columns, Recorder
from jaxga.storage import archive, identity, migrations
from jaxga.storage.archive import Arrays, Entry
from jaxga.storage.fingerprint import Fingerprint

Advanced = tuple[Any, Columns, Standing | None]


class Runs(ABC):
    """Works on the states of `count` runs, and turns them into a result or a checkpoint's arrays.

    Attributes:
        kind: Of objective.
        search: As the caller gave it.
        reading: The search with the caller's functions traced: what is compiled.
        x64: Whether the runs have 64 bits.
        error: The traceback of the first evaluation that raised.
    """

    kind: str
    search: Search
    reading: Reading
    error: str | None = None

    def __init__(self, key: jax.Array, count: int, x64: bool) -> None:
        self.key, self.count, self.x64 = transfer.fetch(transfer.without_keys(key)), count, x64

    @contextlib.contextmanager
    def settings(self) -> Iterator[None]:
        """Set up for the engine alone, so that the caller's own JAX code keeps its settings."""
        meshed = not jax.sharding.get_abstract_mesh().empty
        no_mesh = jax.set_mesh(None) if meshed else contextlib.nullcontext()
        with no_mesh, jax.enable_x64(self.x64), jax.debug_nans(False):
            yield

    @contextlib.contextmanager
    def locally(self) -> Iterator[None]:
        with self.settings(), jax.default_device(devices.local()):
            yield

    def generations(self, progress: Progress) -> np.ndarray:
        """Return each run's last generation."""
        if progress.standing is None:
            return np.full(self.count, progress.generation)
        counts, places = np.unique(progress.standing.evaluations.exact(), return_inverse=True)
        return np.array([self.search.generation_within(count) for count in counts])[places]

    def result(self, progress: Progress, reason: str) -> Report:
        """Return what the runs have found. Those that no goal has stopped end for this reason."""
        return self._concluded(progress, self.finish(progress.states), reason)

    def is_empty(self, progress: Progress) -> bool:
        """Whether nothing has been evaluated."""
        return progress.generation < 0

    def arrays(self, progress: Progress) -> dict[str, Any]:
        """Return what a checkpoint keeps of the runs."""
        if progress.generation < 0:
            return {}
        return {"state": self.gather(progress.states), "history": progress.recorder.columns}

    def fingerprint(self) -> Fingerprint:
        """Return what a checkpoint knows an objective by, if it has no trace."""
        return {}

    def load(self, entry: Entry) -> None:
        """Give an entry's arrays the structure that `arrays` made, or raise if they lack it."""
        if entry.generation < 0:
            return
        state, row = self.shapes(entry.arrays)
        with self.settings():
            genomes = jax.eval_shape(lambda state: state.evaluated()[0].genomes, state)
        wanted = {
            "state": archive.reshaped(state, self.count),
            "history": archive.reshaped(row, self.count, len(Recorder().due(entry.generation))),
        }
        if probes := len(entry.arrays.get("probes/outcomes", ())):
            wanted["probes"] = {
                "genomes": archive.reshaped(genomes, probes, dropped=1),
                "outcomes": archive.reshaped(row["best"], probes, 2),
            }
        entry.arrays = archive.structured(
            migrations.of_arrays(entry, archive.named(wanted)), wanted
        )

    def difference(self, entry: Entry) -> str | None:
        """Return in words how the caller's functions differ from a loaded entry's, if they do."""
        return identity.of_traces(entry, self.reading)

    def resume(self, entry: Entry) -> Progress:
        """Return the runs as a loaded entry has them."""
        self.error = entry.error
        if entry.generation < 0:
            return Progress(seconds=entry.seconds)
        recorder = Recorder(Recorder().due(entry.generation), entry.arrays["history"])
        return Progress(self.scatter(entry.arrays["state"]), recorder, entry.seconds)

    def begin_compiling(self) -> None:  # noqa: B027
        """Start on what `prepare` then waits for."""

    @abstractmethod
    def prepare(self, rows: int) -> None:
        """Compile and check all that can be, for so many rows of history, off the clock."""

    @abstractmethod
    def finish(self, states: Any) -> Outcome:
        """Return what the last states hold. Only its candidates may still be on a device."""

    @abstractmethod
    def gather(self, states: Any) -> Any:
        """Return the states as NumPy arrays with a leading axis of runs."""

    @abstractmethod
    def scatter(self, gathered: Any) -> Any:
        """Undo `gather`."""

    @abstractmethod
    def shapes(self, stored: Arrays) -> tuple[Any, Any]:
        """Return the shapes that one run's stored state must have, and a row of its history."""

    def _concluded(self, progress: Progress, outcome: Outcome, reason: str) -> Report:
        stopped = progress.standing.stopped if progress.standing else np.zeros(self.count, int)
        reasons = np.array([reason, *REASONS[1:]])[stopped]
        recorded = np.minimum(progress.recorder.generations, self.generations(progress)[:, None])
        made = np.minimum(
            self.search.evaluations_by(recorded), outcome.evaluations.exact()[:, None]
        )
        history = {"generation": recorded, "evaluations": made} | progress.recorder.columns
        trials = None if self.search.task.function else progress.trials
        with self.locally():
            return conclude(self.search, outcome, history, reasons, self.error, trials)
