"""Paths as users give them, and files that are replaced whole or not at all."""

import os
import secrets
import shutil
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from bayescomp.errors import StorageError

PathLike = str | os.PathLike[str]


def as_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike) or not str(path):
        raise StorageError(f"expected the path of a file, not {path!r:.60}.")
    return Path(path).expanduser()


def writable(path: PathLike, suffixes: Collection[str] = ()) -> Path:
    """Return a path where a file can be written, with one of `suffixes` if any are given."""
    file = as_path(path)
    if suffixes and file.suffix.lower() not in suffixes:
        cause = f"its name must end in {' or '.join(suffixes)}"
    elif os.path.isdir(file):
        cause = "it is a folder. Add the name of a file"
    elif not os.path.isdir(file.parent):
        cause = f"there is no folder {file.parent}. Make it first"
    elif not os.access(file if os.path.exists(file) else file.parent, os.W_OK):
        cause = "permission is denied. Choose another place"
    else:
        return file
    raise StorageError(f"cannot write {file}: {cause}.")


@contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path, which takes the place of `path` once it is safely written."""
    file = writable(path).resolve()  # a link keeps pointing at the file
    temporary = file.with_name(f".{secrets.token_hex(6)}.part{file.suffix}")
    try:
        yield temporary
        with temporary.open("rb+") as written:
            os.fsync(written.fileno())
        if file.exists():
            shutil.copymode(file, temporary)
        temporary.replace(file)
    except OSError as error:
        raise StorageError(
            f"cannot write {path}: {error.strerror or error}. Nothing there has changed; "
            "try another place."
        ) from error
    finally:
        temporary.unlink(missing_ok=True)
