"""Puts the rows of each series on its steps, before windows are made of them."""
