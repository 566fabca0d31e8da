"""This package decides whether a tool call may run, and what to ask the user."""
