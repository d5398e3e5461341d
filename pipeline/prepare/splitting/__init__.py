"""Gives each row its split, and counts what each split has."""
