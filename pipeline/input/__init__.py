"""Finds the input files, reads them in their formats, and parses their cells."""
