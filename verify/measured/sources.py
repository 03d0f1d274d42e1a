"""Traces and their classes from .npy, from .trs, and from the folder of a capture script."""

import json
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from functools import partial
from math import prod
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from maskc.compiler.ir.source import InputError

_BATCH = 1 << 23
"""Samples."""

Batch = tuple[NDArray[Any], NDArray[Any]]
"""A row for each trace, and the class of each."""


@dataclass(frozen=True)
class Source:
    traces: int
    samples: int
    batches: Callable[[], Iterator[Batch]]
    settings: dict[str, Any] = field(default_factory=dict)
    """What a capture script noted."""


def open_source(path: Path, classes: Path | None) -> Source:
    if path.is_dir() and (path / "traces.npy").exists():
        path = path / "traces.npy"
    if path.is_dir():
        return _campaign(path)
    if path.suffix.lower() == ".trs":
        return _trs(path, classes)
    if path.suffix.lower() != ".npy":
        raise InputError(f"cannot read traces from {path}", hint="name a .npy, a .trs or a folder")
    traces = _Rows(path)
    if len(traces.shape) != 2:
        raise InputError(f"{path} has the shape {traces.shape}, not a row for each trace")
    count, samples = traces.shape
    labels, rows = _classes(classes or path.with_name("classes.npy"), count), _rows(samples)
    return Source(count, samples, lambda: zip(traces.read(rows), labels.read(rows), strict=True))


def _rows(samples: int) -> int:
    return max(_BATCH // max(samples, 1), 1)


class _Rows:
    """Of a .npy file. It is read and not mapped, so that nothing stays in memory."""

    def __init__(self, path: Path) -> None:
        self._path = path
        with path.open("rb") as file:
            try:
                first = npy.read_magic(file) == (1, 0)
                read = npy.read_array_header_1_0 if first else npy.read_array_header_2_0
                self.shape, by_column, self._type = read(file)
            except ValueError as error:
                raise InputError(f"{path} is no .npy file: {error}") from None
            self._start = file.tell()
        if self._type.kind not in "biuf":
            raise InputError(f"{path} holds {self._type}, not real numbers")
        if by_column and len(self.shape) > 1 and min(self.shape) > 1:
            raise InputError(f"{path} is stored column by column", hint="save it in C order")
        size, found = prod(self.shape) * self._type.itemsize, path.stat().st_size - self._start
        if found < size:
            raise InputError(f"{path} is truncated: it has {found:,} of its {size:,} bytes of data")

    def read(self, rows: int) -> Iterator[NDArray[Any]]:
        width = prod(self.shape[1:])
        with self._path.open("rb") as file:
            file.seek(self._start)
            for start in range(0, self.shape[0], rows):
                count = min(rows, self.shape[0] - start)
                yield np.fromfile(file, self._type, count * width).reshape(count, width)


def _classes(path: Path, count: int) -> _Rows:
    if not path.exists():
        raise InputError(f"there is no {path}", hint="name the file of classes with --classes")
    labels = _Rows(path)
    if labels.shape not in ((count,), (count, 1)):
        raise InputError(
            f"{path} has {prod(labels.shape):,} classes, but there are {count:,} traces"
        )
    return labels


def _campaign(folder: Path) -> Source:
    files = sorted(folder.glob("batch-*.npz"))
    if not files:
        raise InputError(f"{folder} holds no traces")

    def load(name: str, path: Path) -> NDArray[Any]:
        try:
            with np.load(path) as arrays:
                return np.asarray(arrays[name])
        except (BadZipFile, EOFError, KeyError, ValueError):
            raise InputError(f"{path} is truncated or damaged") from None

    try:
        settings = json.loads((folder / "capture.json").read_bytes())
        samples = int(settings["samples"])
    except (ValueError, LookupError, TypeError):
        raise InputError(f"{folder / 'capture.json'} is damaged") from None
    count = sum(len(load("classes", path)) for path in files)
    traces, classes = (partial(load, name) for name in ("traces", "classes"))
    return Source(count, samples, lambda: ((traces(f), classes(f)) for f in files), settings)


def _trs(path: Path, classes: Path | None) -> Source:
    import trsfile

    path.stat()
    try:
        with trsfile.open(str(path), "r") as file:
            count, samples = len(file), file.get_header(trsfile.Header.NUMBER_SAMPLES)
    except Exception as error:  # The package raises all kinds.
        raise InputError(f"{path} is truncated, or is no .trs file: {error}") from None
    rows, labels = _rows(samples), _classes(classes, count) if classes else None

    def batches() -> Iterator[Batch]:
        given = labels.read(rows) if labels else None
        for start in range(0, count, rows):
            # The package maps the file, and closing it gives the memory back.
            with trsfile.open(str(path), "r") as file:
                traces = file[start : start + rows]
                data = np.array([trace.samples for trace in traces])
            yield data, next(given) if given else np.array([_class_of(path, t) for t in traces])

    return Source(count, samples, batches)


def _class_of(path: Path, trace: Any) -> int:
    data = (
        trace.parameters["TVLA_SET_INDEX"].value if "TVLA_SET_INDEX" in trace.parameters else None
    )
    if not (data := data or trace.parameters.serialize()):
        raise InputError(f"the traces in {path} carry no class", hint="add --classes FILE.npy")
    return int(data[0])
