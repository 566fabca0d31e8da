"""This package implements one conversation, with its prompts, settings, changes and events."""
