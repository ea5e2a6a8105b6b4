"""Access to black boxes and samplers."""
