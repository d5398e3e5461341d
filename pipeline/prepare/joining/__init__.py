"""Adds the columns of side tables to the cells of the input."""
