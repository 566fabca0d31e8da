"""Config, assembly and sessions: all that the front doors share."""
