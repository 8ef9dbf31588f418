"""Figures. Each function returns a matplotlib figure, and saves it if it is given a path."""

from crnlang.plot.runs import plot_run

__all__ = ["plot_run"]
