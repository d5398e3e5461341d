"""Boxes and masks, and how they are brought onto their image."""
