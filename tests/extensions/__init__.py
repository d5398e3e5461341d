"""Additions as docs/architecture.md describes them. Each is one file, and a line in a table."""
