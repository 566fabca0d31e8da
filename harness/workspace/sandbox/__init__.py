"""This package confines commands to the project, with the means that the operating system provides."""
