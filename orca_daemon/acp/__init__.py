"""This package serves clients of the Agent Client Protocol (ACP)."""
