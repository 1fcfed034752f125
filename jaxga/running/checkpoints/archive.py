"""The file of a checkpoint: a NumPy `.npz` of plain arrays, one of which is a JSON header."""

import glob
import json
import math
import os
import secrets
import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

FORMAT, VERSION = "jaxga checkpoint", 1
Arrays = dict[str, np.ndarray]


class CheckpointError(ValueError):
    """A file cannot be resumed. It is left as it was."""

    def __init__(self, path: Path, cause: str) -> None:
        super().__init__(path, cause)

    def __str__(self) -> str:
        path, cause = self.args
        return f"the checkpoint {path} {cause}. It is unchanged; to start afresh, use another path"


def write(path: Path, entries: list[Any], arrays: Mapping[str, Any]) -> None:
    """Replace the file in one step, once the new one is whole and on the disk."""
    header = json.dumps({"format": FORMAT, "version": VERSION, "entries": entries})
    for left_by_a_crash in path.parent.glob(f".{glob.escape(path.name)}.{'?' * 8}.partial"):
        left_by_a_crash.unlink(missing_ok=True)
    partial = path.with_name(f".{path.name}.{secrets.token_hex(4)}.partial")
    try:
        with partial.open("xb") as file:
            text = np.frombuffer(header.encode(), np.uint8)
            np.savez(file, header=text, **arrays)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read(path: Path) -> tuple[Any, Arrays]:
    """Return the header's entries and the arrays. It never takes more memory than the file."""
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                members = archive.infolist()
                if sum(member.file_size for member in members) > path.stat().st_size:
                    raise ValueError("its arrays claim more bytes than the file has")
                arrays = {m.filename.removesuffix(".npy"): _array(archive, m) for m in members}
            header = json.loads(arrays.pop("header").tobytes())
            kind, version, entries = header["format"], header["version"], header["entries"]
        except Exception as error:  # zipfile and NumPy raise many kinds on damaged bytes
            cause = f"is damaged, or is no checkpoint ({type(error).__name__}: {error})"
            raise CheckpointError(path, cause) from error
    if (kind, version) != (FORMAT, VERSION):
        cause = f"has format {kind!r} version {version!r}, and this jaxga reads version {VERSION}"
        raise CheckpointError(path, cause)
    return entries, arrays


def _array(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> np.ndarray:
    # np.load would allocate whatever size the array's own header claims.
    with archive.open(member) as file:
        np.lib.format.read_magic(file)
        shape, by_column, dtype = np.lib.format.read_array_header_1_0(file)
        data = file.read(member.file_size)  # reaching the end checks the CRC
    if math.prod(shape) * dtype.itemsize != len(data):
        raise ValueError(f"{member.filename} claims the shape {shape} but has {len(data)} bytes")
    return np.frombuffer(data, dtype).reshape(shape, order="F" if by_column else "C")
