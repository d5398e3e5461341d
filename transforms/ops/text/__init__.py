"""Ops that read a string as a sentence."""
