"""Steady states: the one that the start leads to (`settling`), all that can be found (`search`), and their branches."""

from crnlang.simulation.steady.settling import MAX_STEPS, steady_state
from crnlang.simulation.steady.state import SteadyState

__all__ = ["MAX_STEPS", "SteadyState", "steady_state"]
