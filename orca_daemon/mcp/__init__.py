"""This package defines and runs MCP servers, and offers their tools to the model."""
