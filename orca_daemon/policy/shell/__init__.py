"""This package analyses shell commands to find the programs that they run and the files that they touch."""
