"""Sweeps, and measured time.

sweeping   `sweep`: from its axes to a table of costs, or of results
training   a sweep with data, from start to end
axes       what the user gave as axes, to a grid
planning   one recipe for all variants, and the runs that a sweep's folder is to have
running    trains those runs, sharing them with other devices and machines
timing     the latency of a network and of its stages
"""
