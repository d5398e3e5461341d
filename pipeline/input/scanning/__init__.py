"""Finds the lines, quotes, cells and header of delimited text, in whole arrays of bytes."""
