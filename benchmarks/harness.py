"""Times contenders side by side, each in a process of its own so that its peak memory is its own."""

import multiprocessing
import resource
import time
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np


@dataclass
class Job:
    """A contender is a `partial` whose call does the untimed set-up, and returns the function to time.

    That function returns an answer, or a function that works one out after the clock has stopped.
    """

    name: str
    ours: Callable
    peers: dict[str, Callable]
    target: float  # the fastest peer's time over ours
    tolerance: float  # for the difference between answers, relative to the largest value
    reference: Callable | None = None  # a tighter solution, against which each contender's error is shown


@dataclass
class Timing:
    seconds: float
    megabytes: float
    answer: np.ndarray


def _child(contender, seconds, connection):
    try:
        run = contender()
        started = time.perf_counter()
        answer = run()
        # The first call warms caches. It counts only if it took so long that warming cannot matter.
        first = time.perf_counter() - started
        times = [first] if first > 20 or not seconds else []
        while not times or (sum(times) < seconds and len(times) < 50):
            answer = None
            started = time.perf_counter()
            answer = run()
            times.append(time.perf_counter() - started)
        peak = max(resource.getrusage(who).ru_maxrss for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        connection.send(Timing(min(times), peak / 1024, np.array(answer() if callable(answer) else answer, float)))
    except Exception as error:
        connection.send(f"failed: {str(error).splitlines()[0][:80]}")


def measure(contender, timeout, seconds=2.0):
    """The best of the calls that fit in `seconds`, or the reason that there is no time."""
    context = multiprocessing.get_context("forkserver")
    receiver, sender = context.Pipe(duplex=False)
    process = context.Process(target=_child, args=(contender, seconds, sender))
    process.start()
    sender.close()
    try:
        return receiver.recv() if receiver.poll(timeout) else f"over {timeout:g} s"
    except EOFError:
        return "crashed"
    finally:
        process.kill()
        process.join()


def difference(answer, other):
    return np.abs(answer - other).max() / np.abs(other).max()


def compare(job, timeout):
    """Prints the job's table. Returns whether the answers agree."""
    print(f"\n{job.name}", flush=True)
    reference = job.reference and measure(job.reference, 10 * timeout, seconds=0).answer
    timings = {}
    for name, contender in {"crnlang": job.ours, **job.peers}.items():
        timing = measure(contender, timeout)
        if isinstance(timing, str):
            print(f"  {name:<24}{timing}", flush=True)
            continue
        timings[name] = timing
        error = "" if reference is None else f"  error {difference(timing.answer, reference):.1e}"
        print(f"  {name:<24}{timing.seconds:10.4f} s {timing.megabytes:7.0f} MB{error}", flush=True)
    ours = timings.pop("crnlang", None)
    if not (ours and timings):
        return ours is not None
    ratio = min(timing.seconds for timing in timings.values()) / ours.seconds
    apart = max(difference(ours.answer, timing.answer) for timing in timings.values())
    verdict = "met" if ratio >= job.target else "missed"
    agreement = f"answers {'agree' if apart <= job.tolerance else 'DISAGREE'} to {apart:.0e}"
    print(f"  ratio {ratio:.2f}, target {job.target:.3g}: {verdict}; {agreement}", flush=True)
    return apart <= job.tolerance
