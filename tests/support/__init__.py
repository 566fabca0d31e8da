"""Stand-ins that the tests share: a model server, an editor, and a daemon with a private home."""
