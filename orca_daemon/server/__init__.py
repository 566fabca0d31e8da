"""This package serves editors, as a language server on standard input and output."""
