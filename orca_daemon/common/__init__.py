"""This package holds the small things that every part of the daemon uses: errors, notices and slash commands."""
