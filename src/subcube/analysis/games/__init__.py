"""Interaction indices of a black box, from a budget of queries."""
