"""Follows a network's ODEs through time, switches and events.

`integrator` is the way in. It runs the compiled loop of `stepping`; `course` restarts that, and `recovery` mends it.
"""

from crnlang.solver.course import OutOfStep
from crnlang.solver.integrator import Integrator, Lockstep

__all__ = ["Integrator", "Lockstep", "OutOfStep"]
