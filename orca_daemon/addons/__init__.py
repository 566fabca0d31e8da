"""This package loads what the user and the workspace add to an agent: instructions, skills, commands, named agents,
plugins, packages and notes.
"""
