"""What the data looks like, from a sample of each split: distributions, warnings, the report."""
