"""The trials since a checkpoint's last save, in a file beside it that only grows.

Each line is a checksum and a JSON object. A line that a crash tore, or that follows another save
than the one that is read, is passed over.
"""

import base64
import json
import os
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from jaxga.objectives import trials
from jaxga.objectives.trials import Columns
from jaxga.storage import archive

_SECONDS_AT_RISK = 0.01  # of evaluations, in a power cut: forcing a write can take as long


class Line(NamedTuple):
    """Some trials of the algorithm of that name, its seconds by then, and its first traceback."""

    name: str
    seconds: float
    error: str | None
    trials: Columns


class Journal:
    """Follows the save that has the random name `save`; `None` if there is none yet."""

    def __init__(self, checkpoint: Path, save: str | None) -> None:
        self.path, self.save = checkpoint.with_name(f"{checkpoint.name}.journal"), save
        self._at_risk, self._listed = 0.0, False

    def append(self, line: Line) -> None:
        columns = {name: _encoded(column) for name, column in line.trials.items()}
        text = json.dumps(line._asdict() | {"save": self.save, "trials": columns}).encode()
        self._at_risk += line.trials["seconds"].sum()
        with self.path.open("ab") as file:
            file.write(b"\n%08x %b" % (zlib.crc32(text), text))
            if self._at_risk > _SECONDS_AT_RISK:
                file.flush()
                os.fsync(file.fileno())
                if not self._listed:
                    archive.sync_folder(self.path)
                self._at_risk, self._listed = 0, True

    def add_to(self, entries: list[archive.Entry]) -> bool:
        """Give entries, as they were read, what came after their save. Say whether anything did."""
        lines = list(self._lines())
        for entry in entries:
            if own := [line for line in lines if line.name == entry.name]:
                every = trials.joined([entry.take_trials(), *(line.trials for line in own)])
                entry.arrays |= {archive.TRIALS + name: column for name, column in every.items()}
                entry.seconds = own[-1].seconds
                entry.error = entry.error or next((line.error for line in own if line.error), None)
        return bool(lines)

    def _lines(self) -> Iterator[Line]:
        for line in self.path.read_bytes().split(b"\n") if self.path.exists() else ():
            checksum, _, text = line.rstrip(b"\r\0").partition(b" ")
            if text and checksum == b"%08x" % zlib.crc32(text):
                fields = json.loads(text)
                if fields.pop("save") == self.save:
                    columns = {name: _decoded(*x) for name, x in fields["trials"].items()}
                    yield Line(**fields | {"trials": columns})

    def restart(self, save: str | None) -> None:
        """Follow a new save, which holds all that was here."""
        self.save, self._listed = save, False
        self.path.unlink(missing_ok=True)


def _encoded(column: np.ndarray) -> list[Any]:
    return [column.dtype.str, column.shape, base64.b64encode(column.tobytes()).decode()]


def _decoded(dtype: str, shape: list[int], data: str) -> np.ndarray:
    return np.frombuffer(base64.b64decode(data), dtype).reshape(shape)
