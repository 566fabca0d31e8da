"""This package records the agent's changes to files, lists them, and undoes them."""
