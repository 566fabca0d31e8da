"""Wire models, and nothing else."""
