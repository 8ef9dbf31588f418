"""Running networks."""

from crnlang.simulation.run import Run
from crnlang.simulation.solve import simulate

__all__ = ["Run", "simulate"]
