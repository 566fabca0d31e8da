"""This package finds files by name, and lines by pattern."""
