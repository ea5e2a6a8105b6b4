"""Decomposing an input distribution into subcubes."""
