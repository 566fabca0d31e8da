"""This package holds the models of the messages on the wire, and nothing else."""
