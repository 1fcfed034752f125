"""Runs whose values come from Python: the engine on the CPU in float64, a generation at a time."""

import contextlib
import dataclasses
from collections.abc import Callable, Iterator
from typing import Any

import jax
import jax.numpy as jnp
import numpy as np
from jax import Array

from jaxga.analysis.candidates import solutions_of
from jaxga.analysis.report import Report
from jaxga.base import functions, transfer
from jaxga.base.functions import Reading
from jaxga.base.totals import Count
from jaxga.engine.goal import REASONS
from jaxga.engine.search import Outcome, Search
from jaxga.members.evaluation import Evaluation
from jaxga.objectives import trials
from jaxga.objectives.answers import Reader
from jaxga.objectives.trials import Batch, Columns, Trials
from jaxga.running import carrying, memory, pieces
from jaxga.running.carrying import Carried
from jaxga.running.progress import Progress
from jaxga.running.runs import Runs
from jaxga.spaces import Genomes
from jaxga.storage import archive
from jaxga.storage.archive import Arrays, Entry


def on_the_cpu() -> contextlib.AbstractContextManager[Any]:
    """A TPU has no float64, and JAX would take most of a GPU's memory from the objective."""
    return jax.default_device("cpu")


class PythonRuns(Runs):
    """`ask` gives the next generation as a batch, the caller fills it in, and `tell` admits it.

    Attributes:
        stored: A checkpoint's trials that are in no whole generation, by generation and repeat.
    """

    kind = "AskTell"

    def __init__(self, build: Callable[[], Search], key: Array, count: int, reader: Reader) -> None:
        super().__init__(key, count, x64=True)
        self.reader, self.stored = reader, dict[tuple[int, int], Columns]()
        self._asked: tuple[Batch, Any] | None = None
        self._unread = False
        with self.locally():
            self.search = search = build()
            memory.least_for_one_run(search.ga, count)
            self.genome_shapes = memory.sample.eval_shape(search.ga.space)
            self.reading = self._first_reading()
        self._reading = self.reading
        self._carried = carrying.VIOLATION if search.task.constraints else {}

    @contextlib.contextmanager
    def locally(self) -> Iterator[None]:
        with self.settings(), on_the_cpu():
            yield

    def ask(self, progress: Progress) -> Batch:
        """Return the batch of the next generation, with all that is known of it."""
        if batch := self.open_batch(progress):
            return batch
        if progress.states is None:
            genomes, asked = self._call(pieces.start, np.arange(self.count), shared=(self.key,))
        else:
            genomes, asked = self._call(pieces.vary, progress.states.states)
        self._asked = self._restored(Batch(genomes, progress.generation + 1)), asked
        self.stored.pop((progress.generation + 1, 0), None)
        return self._asked[0]

    def open_batch(self, progress: Progress) -> Batch | None:
        """Return the batch of the next generation, if it has been asked for."""
        current = self._asked and self._asked[0].generation > progress.generation
        return self._asked[0] if self._asked and current else None

    def decoded(self, genomes: Genomes) -> Any:
        """Return the solutions of genomes that have axes for runs and for places."""
        with self.locally():
            return solutions_of(self.search.ga.space, genomes)

    def tell(self, progress: Progress) -> Progress:
        """Return the runs after the open batch, whose places that still wait count as failures."""
        assert self._asked
        batch, asked = self._asked
        self._carry(carrying.widened(self._carried, batch.columns))
        before = progress.states.states if progress.states and self.search.goal else None
        evaluation = carrying.evaluation(batch.columns, self._carried, self.search.task.sign)
        told = _fetched(self._call(pieces.tell, before, asked, batch.genomes, evaluation))
        recorder = progress.recorder.extended(np.array([batch.generation]), told.row)
        kept = progress.trials.extended(batch.finished())
        return Progress(told, recorder, progress.seconds, told.standing, kept)

    def unfinished(self, progress: Progress) -> list[Columns]:
        """Return the trials that are in no whole generation."""
        batch = self.open_batch(progress)
        own = {(batch.generation, 0): batch.finished()} if batch else {}
        return [part for part in (self.stored | own).values() if trials.count(part)]

    def is_empty(self, progress: Progress) -> bool:
        return super().is_empty(progress) and not self.unfinished(progress)

    def result(self, progress: Progress, reason: str) -> Report:
        return self._concluded(*self._so_far(progress), reason)

    def prepare(self, rows: int) -> None:
        if self._unread or self.search.ga.keeper:  # whose program depends on the first answers
            return
        progress = Progress()
        for _ in range(2):
            self.decoded(self.ask(progress).genomes)
            progress = self.tell(progress)
        self._asked = None

    def finish(self, states: pieces.Told) -> Outcome:
        outcome = jax.tree.map(np.array, self._call(Search.finish, states.states))
        for _, costs, feasible in outcome.candidates:
            costs[~feasible & (costs == np.inf)] = np.nan  # it was skipped
        return outcome

    def gather(self, states: pieces.Told) -> Any:
        return transfer.fetch(transfer.without_keys(states.states))

    def scatter(self, gathered: Any) -> pieces.Told:
        return _fetched(self._call(pieces.told, gathered))

    def arrays(self, progress: Progress) -> dict[str, Any]:
        every = trials.joined([*progress.trials.blocks, *self.unfinished(progress)])
        return super().arrays(progress) | {"trials": every}

    def load(self, entry: Entry) -> None:
        every = entry.take_trials()
        super().load(entry)
        if every:
            sizes = self.search.ga.population_size, self.search.ga.offspring
            trials.require_valid(every, self.genome_shapes, self.count, sizes)
            entry.arrays["trials"] = every

    def resume(self, entry: Entry) -> Progress:
        whole = Trials()
        if every := entry.arrays.get("trials"):
            self.reader.expect(every)
            closed = (every["generation"] <= entry.generation) & (every["repeat"] == 0)
            whole, rest = Trials.of(trials.take(every, closed)), trials.take(every, ~closed)
            keys = np.stack([rest["generation"], rest["repeat"]], axis=1)
            for key in np.unique(keys, axis=0):
                self.stored[tuple(key.tolist())] = trials.take(rest, (keys == key).all(axis=1))
        if entry.generation >= 0:
            self._carry(carrying.of_stored(archive.named(entry.arrays)))
        progress = super().resume(entry)
        standing = progress.states and progress.states.standing
        return dataclasses.replace(progress, standing=standing, trials=whole)

    def shapes(self, stored: Arrays) -> tuple[Any, Any]:
        carried = carrying.of_stored(stored)
        blank = carrying.blank(carried, (self.search.ga.population_size,))

        def first(reading: Reading, key: Any, evaluation: Evaluation) -> Any:
            (search,) = reading.arguments
            genomes, asked = pieces.start(search, transfer.with_keys(key), jnp.int32(0))
            told = pieces.tell(search, None, asked, genomes, evaluation)
            return transfer.without_keys(told.states), told.row

        with self.locally(), functions.usual_rules():
            return jax.eval_shape(first, self._read_for(carried), self.key, blank)

    def _carry(self, carried: Carried) -> None:
        if carried != self._carried or self._unread:
            self._reading, self._carried, self._unread = self._read_for(carried), carried, False

    def _read_for(self, carried: Carried) -> Reading:
        if functions.is_trusted(self.search.ga) or not (
            self._unread or carried.keys() - {"violation"}
        ):
            return self.reading
        one = carrying.blank(carried, ())
        with self.locally():
            return self.search.read((one.value, one.features, one.aux))

    def _first_reading(self) -> Reading:
        try:
            return self.search.read()
        except (TypeError, ValueError, AttributeError) as error:
            if "None" not in str(error):
                raise
        # An own operator may want features, which have no shape until the first are told.
        self._unread = True
        return Reading.of(self.search, stamp=object())

    def _restored(self, batch: Batch) -> Batch:
        """Put stored trials in their places, with their genomes: another machine makes others."""
        if known := self.stored.get((batch.generation, batch.repeat)):
            batch.put((known["run"], known["place"]), known)
        return batch

    def _so_far(self, progress: Progress) -> tuple[Progress, Outcome]:
        """Count a generation that is partly evaluated, but keep the last whole population."""
        has_stored = (progress.generation + 1, 0) in self.stored
        batch = self.ask(progress) if has_stored else self.open_batch(progress)
        if not (batch and batch.done.any()):
            return progress, self.finish(progress.states)
        ahead = self.tell(progress)
        outcome, missing = self.finish(ahead.states), np.sum(~batch.done, axis=1)
        if progress.states is not None:
            whole, row = self.finish(progress.states), progress.states.row
            candidates = [outcome.candidates[0], *whole.candidates[1:]]
            outcome = outcome._replace(
                candidates=candidates, unrepaired=whole.unrepaired, favourites=whole.favourites
            )
            best = {"best": ahead.states.row["best"]}
            row = ahead.states.row if self.search.ga.keeper else row | best
            recorder = progress.recorder.extended(np.array([batch.generation]), row)
            ahead = dataclasses.replace(ahead, recorder=recorder)
        if ahead.standing:
            before = progress.standing.stopped if progress.standing else 0 * missing
            after, missing = ahead.standing.stopped, missing * (before == 0)
            stopped = np.where(after == REASONS.index("target"), after, before)
            ahead = dataclasses.replace(ahead, standing=ahead.standing._replace(stopped=stopped))
        evaluations, failed = (
            Count.of(c.exact() - missing) for c in (outcome.evaluations, outcome.failed)
        )
        return ahead, outcome._replace(evaluations=evaluations, failed=failed)

    def _concluded(self, progress: Progress, outcome: Outcome, reason: str) -> Report:
        def with_aux(told: Any) -> Any:
            return told and told.replace(aux=self.reader.aux(told.aux))

        aux, best, elites = self.reader.aux(outcome.aux), outcome.best, outcome.elites
        outcome = outcome._replace(aux=aux, best=with_aux(best), elites=with_aux(elites))
        return super()._concluded(progress, outcome, reason)

    def _call(self, piece: Callable[..., Any], *each: Any, shared: tuple[Any, ...] = ()) -> Any:
        with self.locally():
            return pieces.over_runs(piece, self._reading, shared, each)


def _fetched(told: pieces.Told) -> pieces.Told:
    row, standing = transfer.fetch((told.row, told.standing))
    return pieces.Told(told.states, {name: x[:, None] for name, x in row.items()}, standing)
