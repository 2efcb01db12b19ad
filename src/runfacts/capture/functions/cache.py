"""Keeps what was worked out from a source file beside its bytecode, under a name of its own."""

from __future__ import annotations

import marshal
import sys
from collections.abc import Callable
from importlib.util import cache_from_source, source_hash
from io import FileIO
from os import getpid, mkdir, replace
from os.path import dirname
from typing import Any

from runfacts.capture.layout import read_bytes

# Raise it whenever what is cached changes in shape or meaning.
FORMAT = "runfacts3"


def cached(path: str, kind: str, inputs: bytes, make: Callable[[], Any]) -> Any:
    """The last result of `make` for the same `inputs`. Python's own import never reads the file."""
    file = cache_from_source(path, optimization=f"{FORMAT}{kind}")
    stamp = source_hash(inputs)
    stored = read_bytes(file)
    if stored.startswith(stamp):
        try:
            return marshal.loads(stored[len(stamp) :])
        except (EOFError, ValueError, TypeError):
            pass
    result = make()
    if not sys.dont_write_bytecode:
        _write(file, stamp + marshal.dumps(result))
    return result


def _write(file: str, data: bytes) -> None:
    unfinished = f"{file}.{getpid()}"
    try:
        _make_folder(dirname(file))
        with FileIO(unfinished, "w") as stream:
            stream.write(data)
        replace(unfinished, file)
    except OSError:
        return  # A read-only project is only slower.


def _make_folder(folder: str) -> None:
    try:
        mkdir(folder)
    except FileExistsError:
        return
