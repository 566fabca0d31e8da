"""This package resolves paths, and reads and writes files on disk and in the editor's open buffers."""
