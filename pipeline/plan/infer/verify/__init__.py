"""Checks what was inferred from a sample against all rows. `SchemaCheck` is the way in."""
