"""Ctrl-C during a long call into compiled code, which Python cannot otherwise interrupt."""

from __future__ import annotations

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

T = TypeVar("T")


def interruptibly(work: Callable[[], T], keeping: object = None) -> T:
    """Waits for work that releases the GIL. After Ctrl-C it runs on to its end unheeded, with `keeping` kept alive."""
    future: Future[T] = Future()
    threading.Thread(target=lambda kept: fulfil(future, work), args=(keeping,), daemon=True).start()
    return future.result()


def fulfil(future: Future[T], work: Callable[[], T]) -> None:
    try:
        future.set_result(work())
    except BaseException as error:
        future.set_exception(error)
