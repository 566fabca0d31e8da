"""This package finds, opens and closes the projects and sessions of one process."""
