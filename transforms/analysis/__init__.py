"""Summarises train, and fits each op on its summary."""
