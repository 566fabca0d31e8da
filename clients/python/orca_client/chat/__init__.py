"""This package is the terminal chat."""
