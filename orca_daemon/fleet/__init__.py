"""Workers that dial out of a sandbox, and the runner that gives them a batch of tasks."""
