"""This package holds a prompt from the moment it is entered until its run starts."""
