"""This package holds what the user reviews in a session: its changes, its comments, and git's view of the work."""
