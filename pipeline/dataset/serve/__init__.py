"""Transforms new rows, and exports a trained model with its preprocessing."""
