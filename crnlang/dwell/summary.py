"""What was learned, in words."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING

from crnlang.diagnostics import counted

if TYPE_CHECKING:
    from crnlang.dwell.profile import Profile


def hum_note(size: float, frequency: float, rate: float | None) -> str:
    """Says what hum was removed. A `frequency` of 0 is unknown, as in profiles of the first release."""
    where = ""
    if frequency:
        where = f" at {frequency * rate:.4g} Hz" if rate else f" with a period of {1 / frequency:.4g} samples"
    return f"removed hum of RMS {size:.3g}{where}; --hum keep leaves it in"


def drift_note(size: float) -> str:
    """Says how far the baseline moved."""
    return f"followed a baseline that moves by RMS {size:.3g}; --baseline steady holds it still"


def summary(profile: Profile) -> Iterator[str]:
    """The lines that `dwell fit` prints."""
    training, rate = profile.training, profile.rate
    if training.hum:
        yield hum_note(training.hum, training.hum_frequency, rate)
    if training.drift:
        yield drift_note(training.drift)
    if training.glitches:
        yield f"took {counted(training.glitches, 'sample')} for outliers, which fit no level"
    if rate:
        yield f"{rate:,.6g} samples a second"
    rows = [["level", f"mean ({profile.unit})" if profile.unit else "mean", "variance", "mean dwell"]]
    rows[0] += ["in seconds"] * bool(rate) + ["states"]
    following, visits = ["next level"], profile.chains.topology.shares() * training.samples
    for level, (dwell, error) in enumerate(zip(profile.mean_dwells, profile.dwell_errors)):
        stays = [f"{dwell:.5g} ± {error:.2g}"] + ([f"{dwell / rate:.4g} ± {error / rate:.2g}"] if rate else [])
        if dwell >= 10 * training.samples:
            stays = ["never left"] * len(stays)
        if visits[level] < 0.5:
            stays = ["unused"] * len(stays)
        states = (profile.chains.topology.levels == level).sum()
        rows.append([str(level), f"{profile.means[level]:.5g}", f"{profile.variances[level]:.5g}", *stays, str(states)])
        jumps = (f"{other} ({share:.0%})" for other, share in enumerate(profile.jumps[level]) if share >= 0.005)
        following.append(", ".join(jumps))
    widths = [max(map(len, column)) for column in zip(*rows)]
    for row, last in zip(rows, following):
        yield "   ".join([*map(str.rjust, row, widths), last])
    shown = training.levels_shown or len(profile.means)
    method = "bw3, leaderless wiring" if training.method == "bw3" else training.method
    yield (
        f"{training.status} ({method}): log-likelihood {training.log_likelihood:.2f} "
        f"on {counted(training.samples, 'sample')}, residual {training.residual:.1e}"
        + (f", but the signal shows only {counted(shown, 'level')}" if shown < len(profile.means) else "")
    )
