"""Turns a conversation into a model's text, and finds the assistant's turns in that text."""
