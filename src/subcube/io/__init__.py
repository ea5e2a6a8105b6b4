"""Table readers, and the choice of an encoding for their columns."""
