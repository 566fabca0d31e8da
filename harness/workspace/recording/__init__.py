"""This package finds out what commands do to a project, by tracing or by comparing, and enters that in journals."""
