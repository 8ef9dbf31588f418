"""Standard output and standard error, which may be full, closed or unable to encode a name."""

from __future__ import annotations

import errno
import io
import os
import sys
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, redirect_stderr, redirect_stdout, suppress
from typing import Any

from crnlang.diagnostics import CrnError


@contextmanager
def guarded_results() -> Iterator[None]:
    """Results that cannot be written are an error."""
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(encoding="utf-8", errors="surrogateescape")  # whatever the locale, as in a file
    results: Any = _Stream(sys.stdout, _refuse)
    with redirect_stdout(results):
        try:
            yield
        finally:
            results.flush()


@contextmanager
def guarded_messages() -> Iterator[None]:
    """Messages that cannot be written are dropped, so that the results are not lost with them."""
    messages: Any = _Stream(sys.stderr, lambda error: None)
    with redirect_stderr(messages):
        yield


def _refuse(error: OSError) -> None:
    if isinstance(error, BrokenPipeError):
        raise error
    raise CrnError(f"cannot write to standard output: {error.strerror}") from None


class _Stream:
    """Hands a stream's failures to `fail`. The stream is None if the process was started without it."""

    def __init__(self, stream: Any, fail: Callable[[OSError], None]) -> None:
        self._stream, self._fail = stream, fail

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)

    @property
    def buffer(self) -> _Stream:
        return _Stream(self._stream and self._stream.buffer, self._fail)

    def isatty(self) -> bool:
        return bool(self._stream and self._stream.isatty())

    def write(self, piece: str | bytes) -> int:
        try:
            if self._stream is None:
                raise OSError(errno.EBADF, "it is closed")
            self._stream.write(piece)
        except OSError as error:
            self._give_up(error)
        return len(piece)

    def writelines(self, pieces: Iterable[str]) -> None:
        for piece in pieces:
            self.write(piece)

    def flush(self) -> None:
        try:
            if self._stream is not None:
                self._stream.flush()
        except OSError as error:
            self._give_up(error)

    def _give_up(self, error: OSError) -> None:
        # Python would try what is left in the buffer again at exit, and complain.
        with suppress(AttributeError, OSError), open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), self._stream.fileno())
        self._fail(error)
