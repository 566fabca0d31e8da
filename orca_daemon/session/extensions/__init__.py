"""This package holds the daemon's own extensions of the agent loop. `assembly.py` gives their order."""
