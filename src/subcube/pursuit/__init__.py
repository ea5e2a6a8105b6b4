"""The pursuit engine: sparse regression over parities."""
