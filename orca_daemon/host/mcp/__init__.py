"""MCP servers. Only `link` and `stdio` import the `mcp` package, and only once a server starts."""
