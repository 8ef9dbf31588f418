"""Exact stochastic simulation.

counts: start values as molecules.  tables: a network as the arrays of `state`.  ceilings: bounds on the propensities.
levels: drawing a reaction.  events: their effects.  kernel: the reactions of a run.  sampler: whole runs.
"""
