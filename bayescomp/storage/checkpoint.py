"""A log of likelihood values. A seed fixes a run, so replaying the log resumes it exactly.

Values are filed under a digest of the declaration and of the very points asked for, so they answer
no other question. The function is known only by its values, so some of every job is evaluated
again, and much more if it looks edited.
"""

import hashlib
import struct
from collections import Counter, defaultdict
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from bayescomp.declare.calling import Job, Part, Runner
from bayescomp.declare.evaluator import Evaluator
from bayescomp.declare.hypothesis import Hypothesis
from bayescomp.numerics import Array
from bayescomp.storage.files import PathLike, writable
from bayescomp.storage.fingerprint import fingerprint
from bayescomp.storage.journal import Journal

_SEED, _PART = b"S", b"P"
_PLACE = struct.Struct("<c16s8sQQ")  # _PART, the job's key, the fingerprint, first row and calls
_ROWS_PER_CHECK, _ROWS_PER_CHECK_IF_EDITED = 40, 4
_ROWS_PER_EDGE = 160


class StaleCheckpointError(Exception):
    """Stored values are not the likelihood's. They are now set aside, and work must start again."""


def _declaration_digest(hypothesis: Hypothesis) -> bytes:
    digest = hashlib.sha256(ascii(hypothesis).encode())
    for array in (hypothesis.observed, *hypothesis.prior.fixed.values()):
        digest.update(np.asarray(array, dtype=np.float64).tobytes())
    return digest.digest()


def _rows_to_check(job: Job, found: Array, key: bytes, step: int) -> Array:
    """Return a random sample of rows, the highest, and those at the edges of the parameters."""
    # Not every nth row: in a Sobol sequence, those leave out whole parts of the range.
    count, rng = len(found), np.random.default_rng(list(key))
    rows: list[ArrayLike] = [
        rng.choice(count, max(round(count / step), 1), replace=False),
        [np.nan_to_num(found, nan=-np.inf).argmax()],
    ]
    if job.values:
        inputs = np.hstack([array[:count].reshape(count, -1) for array in job.values.values()])
        columns = np.roll(inputs, key[1], axis=1)[:, : count // _ROWS_PER_EDGE]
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
        self._marks: dict[bytes, set[bytes]] = defaultdict(set)
        # Nothing is ever erased: each likelihood seen under one declaration has its own edition.
        self._editions: Counter[bytes] = Counter()
        for entry in self._journal.recover():
            if entry.startswith(_SEED):
                self.seed = int(entry[1:])
            else:
                _, key, mark, start, calls = _PLACE.unpack_from(entry)
                self._marks[key].add(mark)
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

    def logging(self, evaluator: Evaluator, runner: Runner) -> Runner:
        """Return a runner that yields what is logged of a job, then evaluates and logs the rest."""
        hypothesis = evaluator.hypothesis
        declaration = _declaration_digest(hypothesis)
        mark = fingerprint(hypothesis.log_likelihood or hypothesis.model)

        def run(job: Job) -> Iterator[Part]:
            key = self._key(declaration, job)
            stored = self._stored(key)
            if start := len(stored.found):
                step = _ROWS_PER_CHECK if self._marks[key] == {mark} else _ROWS_PER_CHECK_IF_EDITED
                rows = _rows_to_check(job, stored.found, key, step)
                now = np.concatenate([part.found for part in runner(job.at(rows))])
                if not evaluator.likelihood.same(stored.found[rows], now, stored.found):
                    self._editions[declaration] += 1
                    raise StaleCheckpointError
                yield stored
            for part in runner(job.span(start, job.count)) if start < job.count else ():
                if not part.mixing:
                    place = _PLACE.pack(_PART, key, mark, start, part.calls)
                    self._journal.add(place + part.found.astype("<f8").tobytes())
                start += len(part.found)
                yield part

        return run
