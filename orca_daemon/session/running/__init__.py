"""This package builds a session's agent, and runs prompts and the user's own commands one at a time."""
