"""The tree-search engine: one dynamic programme over subcubes."""
