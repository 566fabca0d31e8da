"""The front door for editors: a language server on standard input and output."""
