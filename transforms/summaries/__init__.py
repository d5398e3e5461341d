"""Mergeable summaries of train, on which ops are fitted."""
