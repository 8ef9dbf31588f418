"""Exact stochastic simulation.

counts: start values as molecules.  tables: a network as arrays.  kernel: the events of a run.
"""
