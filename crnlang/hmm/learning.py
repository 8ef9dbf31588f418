"""`learn`: one method, from one start or the best of several."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace

import numpy as np

from crnlang.arguments import require_choice, require_count, require_positive
from crnlang.arrays import Floats
from crnlang.diagnostics import CrnError
from crnlang.hmm import classical, networks, schedules, streaming
from crnlang.hmm.chain import LEAST_OVERLAP
from crnlang.hmm.chemistry import Chemistry, Vessel
from crnlang.hmm.convergence import MOST_ITERATIONS, Monitor, States, trajectory
from crnlang.hmm.design import NETWORK_METHODS, Design, Leaders
from crnlang.hmm.fit import TIMED_METHODS, Fit, LearningCurve
from crnlang.hmm.model import DEFAULT_SEED, HMM
from crnlang.hmm.observations import Observations, Sequences, encode
from crnlang.hmm.pseudocounts import Pseudocounts
from crnlang.simulation.parallel import parallel_map

METHODS = (*NETWORK_METHODS, "classical")

_RTOL = 1e-6
_VOLUME = 1000
# A stochastic run never comes to rest, so it always has a limit.
_STOCHASTIC_TIME, _STOCHASTIC_ROUNDS = 1000.0, 20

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
    hold: float | None = None,
    memory: float | None = None,
    repeats: int | None = None,
    spread: float = 0,
    leak: float = 0,
    stochastic: bool = False,
    volume: float | None = None,
    rtol: float | None = None,
    atol: float | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    progress: Progress | None = None,
) -> Fit:
    """Learns a model of the sequences, starting at `model`, and returns a `Fit`.

    The `method` is one of the networks `bw3`, `bw2`, `bw1` and `stream`, or the `classical` algorithm. The `wiring` of
    a Baum-Welch network is `leaderless` or `paper`.
    `bw3` and `stream` run to the time `until`, and the other methods for `iterations`. With no limit, a run goes on
    until it has converged or stalled, or its stream has ended.
    `restarts` counts the starts: this model, and then random ones from `seed`, of which the best
    result is kept. Ctrl-C returns the best model so far. The network's options are those of `hmm.network`.
    With a `pseudocount`, every method seeks the largest posterior probability instead of the largest likelihood.
    `spread` and `leak` are those of `crnlang.perturb`. A `stochastic` run has `volume` molecules in each group.
    The Dask cluster at `scheduler` runs the starts or, for `bw2` from one start, shares out the sequences.
    """
    require_choice("method", method, METHODS)
    _check_limits(method, until, iterations, restarts)
    # What the data switch off is left out, unless the network is to have the very flaws that `perturb` gives it.
    options = aux, learn_pi, False, leaders, dict(speeds or {}), pseudocount, hold, memory, repeats
    design = Design(method, wiring, *options, pruned=not (spread or leak))
    if method == "stream" and rtol is None:
        rtol, loose = streaming.tolerances(design)
        atol = loose if atol is None else atol
    chemistry = Chemistry(
        spread, leak, _volume(design, stochastic, volume), seed, _RTOL if rtol is None else rtol, atol
    )
    if method == "classical" and (chemistry.has_flaws or stochastic):
        raise CrnError("the classical algorithm has no chemistry to be imperfect", hint="choose another method")
    if stochastic and method == "bw3":
        until = until or _STOCHASTIC_TIME
    elif stochastic and method != "stream" and iterations is None:
        iterations = _STOCHASTIC_ROUNDS
    data = encode(sequences, model.symbols)
    classical.score(data, model)
    job = _Job(data, design, chemistry, Pseudocounts.of(model, pseudocount, learn_pi), until, iterations)
    starts = [model, *(model.shuffled(np.random.default_rng([seed, number])) for number in range(1, restarts))]
    if method == "bw2" and restarts == 1 and len(data.lengths) > 1 and not (hold or chemistry.has_flaws):
        job, scheduler = replace(job, federation=scheduler), None

    watch, fits = _Watch(progress), []
    shared = None if scheduler else watch
    try:
        for fit in parallel_map(lambda task: job.run(*task, shared), enumerate(starts), workers, scheduler):
            fits.append(fit)
    except KeyboardInterrupt:
        under_way = [(number, monitor) for number, monitor in watch.monitors.copy().items() if monitor.clock]
        fits += [
            job.fit(starts[number], monitor, interrupted=True) for number, monitor in under_way if number >= len(fits)
        ]
        if not fits:
            raise
        fits = [replace(fit, interrupted=True) for fit in fits]
    finally:
        watch.is_over = True
    best = max(fits, key=lambda fit: job.merit(fit.log_likelihood, fit.model.parameters()))
    return replace(best, restarts=[fit.log_likelihood for fit in fits])


def _check_limits(method: str, until: float | None, iterations: int | None, restarts: int) -> None:
    if method in TIMED_METHODS and iterations is not None:
        hint = "limit it with `until`" + " or `repeats`" * (method == "stream")
        raise CrnError(f"{method} runs in continuous time and has no iterations", hint=hint)
    if method not in TIMED_METHODS and until is not None:
        raise CrnError(f"{method} counts iterations and has no time", hint="limit it with `iterations`")
    if until is not None:
        require_positive("until", until)
    require_count("iterations", iterations or 0, 0)
    require_count("restarts", restarts)


def _volume(design: Design, stochastic: bool, volume: float | None) -> float | None:
    if not stochastic:
        if volume is not None:
            raise CrnError("`volume` belongs to stochastic runs", hint="add stochastic=True")
        return None
    if design.is_primed and not design.hold:
        raise CrnError(f"a stochastic run of {design.method} needs a `hold`, the time that one round lasts")
    require_positive("volume", volume := _VOLUME if volume is None else volume)
    return volume


class _Watch:
    """What the runs in this process share with their caller."""

    def __init__(self, progress: Progress | None) -> None:
        self.progress = progress
        self.monitors: dict[int, Monitor] = {}
        self.is_over = False

    def report(self, number: int, monitor: Monitor, clock: float) -> None:
        # Ctrl-C reaches only the main thread, so the others are ended here.
        if self.is_over:
            raise CrnError("learning has ended")
        self.monitors[number] = monitor
        if self.progress:
            self.progress(number, clock, monitor.log_likelihoods[-1])


@dataclass(frozen=True)
class _Job:
    data: Observations
    design: Design
    chemistry: Chemistry
    prior: Pseudocounts | None
    until: float | None
    iterations: int | None
    federation: str | None = None  # the scheduler of a cluster to spread the sequences over

    def merit(self, log_likelihood: float, parameters: Floats) -> float:
        """What learning maximises."""
        return log_likelihood + (self.prior.log_prior(parameters) if self.prior else 0)

    def _step(self, model: HMM) -> classical.Step:
        return classical.step(self.data, model, self.design.learn_pi, self.prior)

    def _is_out_of_range(self, step: classical.Step) -> bool:
        return self.design.method not in ("classical", "stream") and step.overlap < LEAST_OVERLAP

    def run(self, number: int, start: HMM, watch: _Watch | None) -> Fit:
        def step(parameters: Floats) -> tuple[float, Floats]:
            taken = self._step(start.with_parameters(parameters))
            monitor.is_out_of_range = self._is_out_of_range(taken)
            return taken.log_likelihood, taken.model.parameters()

        def report(clock: float) -> None:
            if watch:
                watch.report(number, monitor, clock)

        method = self.design.method
        monitor = Monitor(step, unit=1 / min([1.0, *self.design.speeds.values()]) if method == "bw3" else 1)
        states = self._states(start, monitor, report)
        # The solver keeps each row's sum at 1 only within its tolerance.
        states = ((clock, start.with_parameters(values).parameters()) for clock, values in states)
        is_limited = self.until is not None or self.iterations is not None or method == "stream"
        monitor.follow(states, is_limited, lambda monitor: report(monitor.clock[-1]))
        return self.fit(start, monitor)

    def _states(self, start: HMM, monitor: Monitor, report: Callable[[float], None]) -> States:
        limit = MOST_ITERATIONS if self.iterations is None else self.iterations
        design, chemistry = self.design, self.chemistry
        if design.method == "classical":
            return ((i, monitor.stepped if i else start.parameters()) for i in range(limit + 1))
        if design.method == "stream":
            return streaming.states(design, self.data, start, chemistry, self.until, report)
        if self._is_out_of_range(self._step(start)):
            return iter([(0, start.parameters())])
        if self.federation:
            from crnlang.hmm.federated import federated_rounds

            return federated_rounds(design, self.data, start, limit, self.federation)
        network = networks.build(design, self.data, start)
        if hold := design.hold:
            return schedules.timed_rounds(Vessel(network, chemistry, lambda t: report(t // hold)), hold, limit)
        if chemistry.volume and self.until:
            return schedules.sampled_trajectory(Vessel(network, chemistry, report), self.until)
        network, slots = chemistry.flawed(network), schedules.parameter_slots(network)
        if design.method == "bw3":
            return trajectory(network, slots, self.until, chemistry.rtol, chemistry.atol, report)
        return schedules.rounds(network, design.method, limit)

    def fit(self, start: HMM, monitor: Monitor, interrupted: bool = False) -> Fit:
        """The run's last model or, if it was interrupted, its best."""
        length = len(monitor.clock)
        history = LearningCurve(
            *(np.array(one[:length]) for one in (monitor.clock, monitor.log_likelihoods, monitor.parameters))
        )
        chosen = int(np.argmax([*map(self.merit, history.log_likelihood, history.parameters)])) if interrupted else -1
        model = start.with_parameters(history.parameters[chosen])
        status = "stopped" if interrupted else monitor.status
        if interrupted:
            reason = "interrupted; this is the best model so far"
        elif monitor.is_out_of_range:
            reason = f"{networks.OUT_OF_RANGE}. The classical method has no such limit"
        elif status == "stopped":
            reason = self._why_stopped()
        elif status == "converged":
            reason = "one classical step would leave the model as it is"
        else:
            reason = self._why_stalled(start, model, monitor.stepped)
        return Fit(
            model,
            monitor.log_likelihoods[chosen],
            status,
            monitor.residuals[chosen],
            reason,
            self.design.method,
            None if self.design.method in ("classical", "stream") else self.design.wiring,
            monitor.clock[chosen],
            start,
            history,
        )

    def _why_stopped(self) -> str:
        if self.design.method == "stream":
            length = len(self.data.codes)
            showing = streaming.Showing.of(self.design, length, self.chemistry.volume)
            if (self.until or np.inf) >= showing.duration(length):
                limit = "A model that follows its latest symbols comes near a Baum-Welch fixed point, but not to rest"
                return f"the stream has ended: {showing.describe(length)}. {limit}"
        if self.chemistry.volume:
            return "the limit came; single molecules never come to rest"
        return "the limit came before the model settled"

    def _why_stalled(self, start: HMM, model: HMM, stepped: Floats) -> str:
        names, values = model.parameter_names(), model.parameters()
        worst = int(np.argmax(np.abs(stepped - values)))
        move = f"{names[worst]} from {values[worst]:.6g} to {stepped[worst]:.6g}"
        text = f"the network is at rest, but one classical step would take {move}"
        vanished = [name for name, old, new in zip(names, start.parameters(), values) if new < 1e-6 < old]
        design, chemistry = self.design, self.chemistry
        if chemistry.has_flaws:
            return f"{text}: spread and leak move the network's equilibria off the Baum-Welch fixed points"
        if design.method == "stream":
            return f"{text}: the symbols are shown too briefly, or remembered too long, to move it"
        if design.method == "bw3" and (overlap := self._step(model).overlap) < (
            chemistry.atol or 1e-3 * chemistry.rtol
        ):
            return f"{text}: concentrations cannot represent this model, as a product of {overlap:.0e} matters"
        if design.wiring == "leaderless":
            return f"{text}: the catalysts that would move it have all but vanished"
        gone = f" ({', '.join(vanished[:4])}{', ...' * (len(vanished) > 4)} went to 0)" if vanished else ""
        return f"{text}: groups freeze once their leader's catalysts vanish{gone}. The leaderless wiring avoids this"
