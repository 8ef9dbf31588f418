"""Figures. Each function returns a matplotlib figure, and saves it if it is given a path."""

from crnlang.plot.branches import plot_branch
from crnlang.plot.fits import plot_fit
from crnlang.plot.learning import plot_decoding, plot_learning
from crnlang.plot.runs import plot_run
from crnlang.plot.scans import plot_scan
from crnlang.plot.sensitivities import plot_sensitivities
from crnlang.plot.signals import plot_amplitudes, plot_dwells, plot_trace, plot_transitions

__all__ = [
    "plot_amplitudes",
    "plot_branch",
    "plot_decoding",
    "plot_dwells",
    "plot_fit",
    "plot_learning",
    "plot_run",
    "plot_scan",
    "plot_sensitivities",
    "plot_trace",
    "plot_transitions",
]
