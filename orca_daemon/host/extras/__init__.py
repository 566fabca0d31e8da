"""What users add to the agent: AGENTS.md, skills, plugins and Python packages."""
