"""This package holds the daemon's own extensions of the agent loop. `running/agent_builder.py` gives their order."""
