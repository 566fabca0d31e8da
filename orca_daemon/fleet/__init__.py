"""This package has the runner of a batch of tasks, and the workers that connect to the runner from their sandboxes."""
