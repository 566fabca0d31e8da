"""This package splits, compares, matches and merges text. It does no I/O."""
