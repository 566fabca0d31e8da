"""This package keeps the notes that the agent saves for later sessions."""
