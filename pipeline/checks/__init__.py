"""Stops a run whose result would leak, be skewed or be rounded. Each cause is a `Finding`."""
