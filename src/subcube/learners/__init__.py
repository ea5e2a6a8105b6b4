"""Learners: one algorithm per file, behind one interface."""
