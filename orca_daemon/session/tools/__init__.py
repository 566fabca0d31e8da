"""This package holds the tools that need a session, and what is known about all built-in tools."""
