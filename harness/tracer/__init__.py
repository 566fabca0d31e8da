"""This package is the tracer: a process of its own that keeps what a confined command is about to overwrite.

The kernel stops each system call of the command that could change a file, and tells the tracer (`seccomp`). The tracer
works out which files the call means (`system_calls`), stores their old content (`writes`, `log`), and lets the call go
on. It runs on Linux only. It imports nothing but the standard library, so that it starts quickly and stays small.
"""
