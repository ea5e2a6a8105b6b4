"""Immutable values: bits, encodings, models and their file."""
