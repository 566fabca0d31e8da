"""This package runs child processes and keeps their output."""
