"""Lifting uniform learners to other distributions, and confidence boosting."""
