"""Independent tasks on all cores, or on a Dask cluster."""

from __future__ import annotations

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Future
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from crnlang.arguments import require_count
from crnlang.diagnostics import CrnError, warn
from crnlang.interrupts import fulfil

Task = TypeVar("Task")
Result = TypeVar("Result")

_CONNECT_SECONDS = 5
_WATCH_SECONDS = 1


def parallel_map(
    function: Callable[[Task], Result], tasks: Iterable[Task], workers: int | None = None, scheduler: str | None = None
) -> Iterator[Result]:
    """Yields `function(task)` for each task, in order.

    The tasks run in `workers` threads, by default one for each core: the kernels and the solver release the GIL.
    Given a `scheduler` address they run on that Dask cluster, and everything that they use must pickle.
    """
    if workers is not None:
        require_count("workers", workers)
    tasks = list(tasks)
    if scheduler is not None:
        return _on_cluster(function, tasks, scheduler)
    if workers == 1 or len(tasks) < 2:
        return map(function, tasks)
    return _in_threads(function, tasks, workers)


@contextmanager
def cluster(address: str) -> Iterator[Any]:
    """A Dask client, with the cluster's failures turned into ours."""
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise CrnError("running on a cluster needs Dask", hint='install "crnlang[cluster]"') from None

    try:
        client = Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError, TypeError):
        raise CrnError(f"no Dask scheduler answers at {address}", hint="an address reads tcp://HOST:PORT") from None
    try:
        with _watching_workers(client, address):
            yield client
    except KilledWorker:
        raise CrnError("a task ended every worker that ran it", hint="the workers may need more memory") from None
    except (CancelledError, OSError):
        raise CrnError(f"the connection to the Dask scheduler at {address} was lost") from None
    except ImportError as error:
        raise CrnError(f"the cluster cannot run the task: {error}", hint="install crnlang on all of it") from None
    finally:
        client.close()


@contextmanager
def _watching_workers(client: Any, address: str) -> Iterator[None]:
    """Says so whenever there are no workers. That is no error, since many clusters start theirs when tasks arrive."""
    is_over = threading.Event()

    def check(had_workers: bool) -> bool:
        has_workers = bool(client.nthreads())
        if had_workers and not has_workers:
            hint = f"start one with `dask worker {address}`, or stop with Ctrl-C"
            warn(f"the Dask scheduler at {address} has no workers, so the run is waiting for one", hint=hint)
        return has_workers

    def watch(has_workers: bool) -> None:
        with suppress(Exception):  # a lost connection is reported by whatever waits for a result
            while not is_over.wait(_WATCH_SECONDS):
                has_workers = check(has_workers)

    threading.Thread(target=watch, args=[check(True)], daemon=True).start()
    try:
        yield
    finally:
        is_over.set()


def _in_threads(function: Callable[[Task], Result], tasks: list[Task], workers: int | None) -> Iterator[Result]:
    """The threads are daemons, unlike an executor's, so that a process need not wait for them after Ctrl-C."""
    futures: deque[Future[Result]] = deque(Future() for _ in tasks)
    waiting = deque(zip(futures, tasks))

    def work() -> None:
        with suppress(IndexError):
            while True:
                future, task = waiting.popleft()
                fulfil(future, partial(function, task))

    for _ in range(min(workers or _cores(), len(tasks))):
        threading.Thread(target=work, daemon=True).start()
    try:
        while futures:
            yield futures.popleft().result()
    finally:
        waiting.clear()


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _on_cluster(function: Callable[[Task], Result], tasks: list[Task], address: str) -> Iterator[Result]:
    with cluster(address) as client:
        # The function, which may hold a large network, travels once. As a task's result, unlike scattered data,
        # it can be made again if its worker is lost.
        shared = client.submit(lambda: function, pure=False)
        futures = [client.submit(lambda run, task=task: run(task), shared, pure=False) for task in tasks][::-1]
        while futures:
            yield futures.pop().result()
