"""This package keeps a session's list of changes current, and describes what a rewind would leave."""
