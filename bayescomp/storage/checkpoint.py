"""A log of likelihood values. A seed fixes a run, so replaying the log resumes it exactly.

Values are filed under a digest of the declaration and of the very points asked for, so they answer
no other question. The function itself cannot be digested, so some of every job is evaluated again.
"""

import hashlib
import struct
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from bayescomp.declare.batching import Batched
from bayescomp.declare.calling import Job, Part, Runner
from bayescomp.declare.hypothesis import Hypothesis
from bayescomp.numerics import Array
from bayescomp.storage.files import PathLike, writable
from bayescomp.storage.journal import Journal

_SEED, _PART = b"S", b"P"
_PLACE = struct.Struct("<c16sQQ")  # _PART, the job's key, the first row and the calls made
_ROWS_PER_CHECK = 40


class StaleCheckpointError(Exception):
    """Stored values are not the likelihood's. They are now set aside, and work must start again."""


def declaration_digest(hypothesis: Hypothesis) -> bytes:
    digest = hashlib.sha256(ascii(hypothesis).encode())
    for array in (hypothesis.observed, *hypothesis.prior.fixed.values()):
        digest.update(np.asarray(array, dtype=np.float64).tobytes())
    return digest.digest()


def _rows_to_check(job: Job, found: Array, key: bytes) -> Array:
    """Return a regular sample of rows, the highest, and those at the edges of the parameters."""
    count, step = len(found), min(_ROWS_PER_CHECK, len(found))
    rows: list[ArrayLike] = [
        np.arange(key[0] % step, count, step),
        [np.nan_to_num(found, nan=-np.inf).argmax()],
    ]
    if job.values:
        inputs = np.hstack([array[:count].reshape(count, -1) for array in job.values.values()])
        columns = np.roll(inputs, key[1], axis=1)[:, : count // (4 * _ROWS_PER_CHECK)]
        rows += [columns.argmin(axis=0), columns.argmax(axis=0)]
    return np.unique(np.concatenate(rows))


class Checkpoint:
    """What earlier runs logged at a path.

    Attributes:
        seed: That of the latest run.
    """

    def __init__(self, path: PathLike) -> None:
        self._journal = Journal(writable(path))
        self.seed: int | None = None
        self._parts: dict[bytes, dict[int, Part]] = defaultdict(dict)
        # Nothing is ever erased: each likelihood seen under one declaration has its own edition.
        self._editions: Counter[bytes] = Counter()
        for entry in self._journal.recover():
            if entry.startswith(_SEED):
                self.seed = int(entry[1:])
            else:
                _, key, start, calls = _PLACE.unpack_from(entry)
                self._parts[key][start] = Part(np.frombuffer(entry[_PLACE.size :], "<f8"), calls)

    def note_seed(self, seed: int) -> None:
        if seed != self.seed:
            self.seed = seed
            self._journal.add(_SEED + str(seed).encode())

    def _key(self, declaration: bytes, job: Job) -> bytes:
        way = self._editions[declaration], job.count, job.grain, bool(job.caller.rows)
        digest = hashlib.sha256(declaration + repr(way).encode())
        for array in job.values.values():
            digest.update(array.tobytes())
        return digest.digest()[:16]

    def _stored(self, key: bytes) -> Part:
        """Return as many of a job's first rows as are logged."""
        parts, found, rows, calls = self._parts.get(key, {}), [np.empty(0)], 0, 0
        while part := parts.get(rows):
            found.append(part.found)
            rows, calls = rows + len(part.found), calls + part.calls
        return Part(np.concatenate(found), calls)

    def run(
        self, declaration: bytes, function: Batched, runner: Runner, job: Job
    ) -> Iterator[Part]:
        """Yield what is logged of a job, then evaluate and log the rest."""
        key = self._key(declaration, job)
        stored = self._stored(key)
        start = len(stored.found)
        if start:
            rows = _rows_to_check(job, stored.found, key)
            now = np.concatenate([part.found for part in runner(job.at(rows))])
            if not function.same(stored.found[rows], now, stored.found):
                self._editions[declaration] += 1
                raise StaleCheckpointError
            yield stored
        for part in runner(job.span(start, job.count)) if start < job.count else ():
            if not part.mixing:
                place = _PLACE.pack(_PART, key, start, part.calls)
                self._journal.add(place + part.found.astype("<f8").tobytes())
            start += len(part.found)
            yield part
