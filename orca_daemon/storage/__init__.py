"""This package stores sessions, each in one append-only JSONL file."""
