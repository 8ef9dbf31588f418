"""`learn`: one method, from one start or the best of several."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from crnlang.arguments import require_choice, require_count, require_positive
from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError
from crnlang.hmm import classical, networks
from crnlang.hmm.chain import LEAST_OVERLAP
from crnlang.hmm.convergence import MOST_ITERATIONS, Course, States, trajectory
from crnlang.hmm.fit import Fit, History
from crnlang.hmm.model import DEFAULT_SEED, HMM
from crnlang.hmm.networks import Leaders
from crnlang.hmm.observations import Observations, Sequences, encode
from crnlang.hmm.pseudocounts import Pseudocounts
from crnlang.hmm.schedules import parameter_slots, rounds
from crnlang.simulation.parallel import parallel_map

METHODS = ("bw3", "bw2", "bw1", "classical")

# Told which start is running, its time or iteration, and its log-likelihood.
Progress = Callable[[int, float, float], None]


def learn(
    sequences: Sequences,
    model: HMM,
    method: str = "bw3",
    wiring: str = "leaderless",
    until: float | None = None,
    iterations: int | None = None,
    *,
    aux: str = "e-step",
    learn_pi: bool = False,
    pseudocount: float = 0,
    restarts: int = 1,
    seed: int = DEFAULT_SEED,
    leaders: Leaders = (None, None),
    speeds: Mapping[str, float] | None = None,
    rtol: float = 1e-6,
    atol: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Fit:
    """Learns a model of the sequences, starting at `model`.

    `bw3` runs to the time `until`, and the other methods for `iterations`. With no limit, a run goes on until it has
    converged or stalled. `restarts` counts the starts: this model, and then random ones from `seed`, of which the best
    result is kept. Ctrl-C returns the best model so far. The network's options are those of `hmm.network`.
    With a `pseudocount`, every method seeks the largest posterior probability instead of the largest likelihood.
    The Dask cluster at `scheduler` runs the starts or, for `bw2` from one start, shares out the sequences.
    """
    require_choice("method", method, METHODS)
    require_choice("wiring", wiring, networks.WIRINGS)
    require_choice("aux", aux, networks.AUXILIARY_STARTS)
    _check_limits(method, until, iterations, restarts)
    data = encode(sequences, model.symbols)
    classical.score(data, model)
    prior = Pseudocounts.of(model, pseudocount, learn_pi)
    options = wiring, aux, learn_pi, pseudocount, prior, until, iterations, leaders, dict(speeds or {}), rtol, atol
    job = _Job(data, method, *options)
    starts = [model, *(model.shuffled(np.random.default_rng([seed, number])) for number in range(1, restarts))]
    if method == "bw2" and restarts == 1 and len(data.lengths) > 1:
        job, scheduler = replace(job, federation=scheduler), None

    watch, fits = _Watch(progress), []
    shared = None if scheduler else watch
    try:
        for fit in parallel_map(lambda task: job.run(*task, shared), enumerate(starts), workers, scheduler):
            fits.append(fit)
    except KeyboardInterrupt:
        under_way = [(number, course) for number, course in watch.courses.copy().items() if course.clock]
        fits += [
            job.fit(starts[number], course, interrupted=True) for number, course in under_way if number >= len(fits)
        ]
        if not fits:
            raise
        fits = [replace(fit, interrupted=True) for fit in fits]
    finally:
        watch.is_over = True
    best = max(fits, key=lambda fit: job.merit(fit.log_likelihood, fit.model.parameters()))
    return replace(best, restarts=[fit.log_likelihood for fit in fits])


def _check_limits(method: str, until: float | None, iterations: int | None, restarts: int) -> None:
    if method == "bw3" and iterations is not None:
        raise CrnError("bw3 runs in continuous time and has no iterations", hint="limit it with `until`")
    if method != "bw3" and until is not None:
        raise CrnError(f"{method} counts iterations and has no time", hint="limit it with `iterations`")
    if until is not None:
        require_positive("until", until)
    require_count("iterations", iterations or 0, 0)
    require_count("restarts", restarts)


class _Watch:
    """What the runs in this process share with their caller."""

    def __init__(self, progress: Progress | None) -> None:
        self.progress = progress
        self.courses: dict[int, Course] = {}
        self.is_over = False

    def report(self, number: int, course: Course, clock: float) -> None:
        # Ctrl-C reaches only the main thread, so the others are ended here.
        if self.is_over:
            raise CrnError("learning has ended")
        self.courses[number] = course
        if self.progress:
            self.progress(number, clock, course.log_likelihoods[-1])


@dataclass(frozen=True)
class _Job:
    data: Observations
    method: str
    wiring: str
    aux: str
    learn_pi: bool
    pseudocount: float
    prior: Pseudocounts | None
    until: float | None
    iterations: int | None
    leaders: Leaders
    speeds: dict[str, float]
    rtol: float
    atol: float | None
    federation: str | None = None  # the scheduler of a cluster to spread the sequences over

    def merit(self, log_likelihood: float, parameters: Floats) -> float:
        """What learning maximises."""
        return log_likelihood + (self.prior.log_prior(parameters) if self.prior else 0)

    def _step(self, model: HMM) -> classical.Step:
        return classical.step(self.data, model, self.learn_pi, self.prior)

    def _is_out_of_range(self, step: classical.Step) -> bool:
        return self.method != "classical" and step.overlap < LEAST_OVERLAP

    def run(self, number: int, start: HMM, watch: _Watch | None) -> Fit:
        def step(parameters: Floats) -> tuple[float, Floats]:
            taken = self._step(start.with_parameters(parameters))
            course.is_out_of_range = self._is_out_of_range(taken)
            return taken.log_likelihood, taken.model.parameters()

        def report(clock: float) -> None:
            if watch:
                watch.report(number, course, clock)

        course = Course(step, unit=1 / min([1.0, *self.speeds.values()]) if self.method == "bw3" else 1)
        states = self._states(start, course, report)
        # The solver keeps each row's sum at 1 only within its tolerance.
        states = ((clock, start.with_parameters(values).parameters()) for clock, values in states)
        is_limited = self.until is not None or self.iterations is not None
        course.follow(states, is_limited, lambda course: report(course.clock[-1]))
        return self.fit(start, course)

    def _states(self, start: HMM, course: Course, report: Callable[[float], None]) -> States:
        limit = MOST_ITERATIONS if self.iterations is None else self.iterations
        if self.method == "classical":
            return ((i, course.stepped if i else start.parameters()) for i in range(limit + 1))
        if self._is_out_of_range(self._step(start)):
            return iter([(0, start.parameters())])
        build = partial(
            networks.network,
            model=start,
            wiring=self.wiring,
            aux=self.aux,
            learn_pi=self.learn_pi,
            primed=self.method != "bw3",
            leaders=self.leaders,
            speeds=self.speeds,
            pseudocount=self.pseudocount,
        )
        if self.federation:
            from crnlang.hmm.federated import federated_rounds

            return federated_rounds(build, self.data, limit, self.federation)
        network = build(self.data)
        if self.method == "bw3":
            return trajectory(network, parameter_slots(network), self.until, self.rtol, self.atol, report)
        return rounds(network, self.method, limit)

    def fit(self, start: HMM, course: Course, interrupted: bool = False) -> Fit:
        """The run's last model or, if it was interrupted, its best."""
        length = len(course.clock)
        history = History(
            *(np.array(one[:length]) for one in (course.clock, course.log_likelihoods, course.parameters))
        )
        chosen = int(np.argmax([*map(self.merit, history.log_likelihood, history.parameters)])) if interrupted else -1
        model = start.with_parameters(history.parameters[chosen])
        status = "stopped" if interrupted else course.status
        if interrupted:
            reason = "interrupted; this is the best model so far"
        elif course.is_out_of_range:
            reason = f"{networks.OUT_OF_RANGE}. The classical method has no such limit"
        elif status == "stopped":
            reason = "the limit came before the model settled"
        elif status == "converged":
            reason = "one classical step would leave the model as it is"
        else:
            reason = self._why_stalled(start, model, course.stepped)
        return Fit(
            model,
            course.log_likelihoods[chosen],
            status,
            course.residuals[chosen],
            reason,
            self.method,
            None if self.method == "classical" else self.wiring,
            course.clock[chosen],
            start,
            history,
        )

    def _why_stalled(self, start: HMM, model: HMM, stepped: Floats) -> str:
        names, values = model.parameter_names(), model.parameters()
        worst = int(np.argmax(np.abs(stepped - values)))
        move = f"{names[worst]} from {values[worst]:.6g} to {stepped[worst]:.6g}"
        text = f"the network is at rest, but one classical step would take {move}"
        vanished = [name for name, old, new in zip(names, start.parameters(), values) if new < 1e-6 < old]
        if self.method == "bw3" and (overlap := self._step(model).overlap) < (self.atol or 1e-3 * self.rtol):
            return f"{text}: concentrations cannot represent this model, as a product of {overlap:.0e} matters"
        if self.wiring == "leaderless":
            return f"{text}: the catalysts that would move it have all but vanished"
        gone = f" ({', '.join(vanished[:4])}{', ...' * (len(vanished) > 4)} went to 0)" if vanished else ""
        return f"{text}: groups freeze once their leader's catalysts vanish{gone}. The leaderless wiring avoids this"
