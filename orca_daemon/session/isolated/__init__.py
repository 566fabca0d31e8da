"""This package lets a session or a subagent work in a copy of the project, and brings its work back."""
