"""Temporary files for a log that is too large for memory.

They have no names, so they go when they are closed, also if the process is killed.
"""

import io
import mmap
import tempfile
import weakref
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import DTypeLike, NDArray

from models.core.errors import DataError


class _File:
    def __init__(self) -> None:
        try:
            self._file = tempfile.TemporaryFile()  # noqa: SIM115
        except OSError as error:
            raise _no_room(error) from None
        weakref.finalize(self, self._file.raw.close)
        self._size = 0

    def _append(self, content: memoryview) -> None:
        try:
            self._file.seek(self._size)
            self._size += self._file.write(content)
            self._file.flush()
        except OSError as error:
            raise _no_room(error) from None


class ColumnFile(_File):
    """An array that is written piece by piece, and then mapped."""

    def __init__(self, dtype: DTypeLike) -> None:
        super().__init__()
        self._dtype = np.dtype(dtype)

    def append(self, values: NDArray[Any]) -> None:
        self._append(np.ascontiguousarray(values, self._dtype).data)

    def mapped(self) -> NDArray[Any]:
        if not self._size:
            return np.empty(0, self._dtype)
        pages = mmap.mmap(self._file.fileno(), 0, access=mmap.ACCESS_READ)
        return np.ndarray(self._size // self._dtype.itemsize, self._dtype, pages)


def release(column: NDArray[Any]) -> None:
    """Give back the memory that reading a mapped column took. It can be read again."""
    if isinstance(column.base, mmap.mmap):
        column.base.madvise(mmap.MADV_DONTNEED)


class TableFile(_File):
    """Numbered tables, each of which is written piece by piece and read whole."""

    def __init__(self) -> None:
        super().__init__()
        self._pieces: dict[int, list[tuple[int, int]]] = defaultdict(list)

    def append(self, table: pl.DataFrame, number: int | None = None) -> None:
        """Add rows to the table of this number, or else make them a new table."""
        content = io.BytesIO()
        # The oldest layout holds only these rows' text, and not all that they were cut from.
        table.write_ipc_stream(content, compression="lz4", compat_level=pl.CompatLevel.oldest())
        number = len(self._pieces) if number is None else number
        self._pieces[number].append((self._size, content.tell()))
        self._append(content.getbuffer())

    def __iter__(self) -> Iterator[pl.DataFrame]:
        for number in sorted(self._pieces):
            yield pl.concat([self._read(*piece) for piece in self._pieces[number]])

    def _read(self, start: int, size: int) -> pl.DataFrame:
        self._file.seek(start)
        return pl.read_ipc_stream(self._file.read(size))


def _no_room(error: OSError) -> DataError:
    return DataError(
        f"a large log needs temporary files, which cannot be written ({error.strerror}); "
        "set TMPDIR to a folder on a disk with 200 bytes free for each event"
    )
