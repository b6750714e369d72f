"""A file of entries that is only ever added to, so a kill at any byte loses at most the last."""

import struct
import warnings
import zlib
from collections.abc import Iterator
from pathlib import Path

from bayescomp.errors import StorageError

_KIND = b"bayescomp checkpoint "
_HEADING = _KIND + b"1\n"
_FRAME = struct.Struct("<II")  # an entry's length and its CRC-32


class Journal:
    """The entries of a checkpoint file."""

    def __init__(self, path: Path) -> None:
        self.path, self._failed = path.absolute(), False

    def _check_heading(self, heading: bytes) -> None:
        if _HEADING.startswith(heading):  # a kill can cut even the heading short
            return
        cause = "is not a bayescomp checkpoint"
        if heading.startswith(_KIND):
            cause = "is a checkpoint of another release of bayescomp"
        raise StorageError(
            f"{self.path} {cause}, and was left as it is. Give checkpoint= another path."
        )

    def recover(self) -> Iterator[bytes]:
        """Yield every whole entry, then cut off a torn end so that more can follow."""
        try:
            with self.path.open("a+b") as file:
                size, end = file.tell(), len(_HEADING)
                file.seek(0)
                self._check_heading(file.read(end))
                if size < end:
                    file.write(_HEADING[size:])
                while size - end > _FRAME.size:
                    length, check = _FRAME.unpack(file.read(_FRAME.size))
                    entry = file.read(min(length, size - end))
                    if not entry or zlib.crc32(entry) != check:
                        break
                    end += _FRAME.size + length
                    yield entry
                if end < size:
                    file.truncate(end)
        except OSError as error:
            raise StorageError(
                f"cannot use the checkpoint {self.path}: {error.strerror}. Choose another place."
            ) from error

    def add(self, entry: bytes) -> None:
        """Append an entry. A run is worth more than its checkpoint, so failure is a warning."""
        if self._failed:
            return
        try:
            with self.path.open("a+b") as file:
                file.seek(0)
                heading = file.read(len(_HEADING))
                self._check_heading(heading)
                frame = _FRAME.pack(len(entry), zlib.crc32(entry))
                file.write(_HEADING[len(heading) :] + frame + entry)
        except (OSError, StorageError) as error:
            self._failed = True
            message = f"the run goes on without its checkpoint {self.path}: {error}"
            warnings.warn(message, RuntimeWarning, stacklevel=1)
