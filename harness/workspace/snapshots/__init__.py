"""This package finds out what changed in a folder between two looks at it, and keeps the old bytes."""
