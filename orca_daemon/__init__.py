"""This package hosts the harness, and serves it to editors, ACP clients, batch runners and the command line."""

__version__ = "0.3.0"
