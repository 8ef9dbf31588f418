"""Exact stochastic simulation.

counts: start values as molecules.  tables: a network as arrays.  kernel: the reactions of a run.
sampler: whole runs, through switches and events.
"""
