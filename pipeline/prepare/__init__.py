"""The first stage: from input files to split and shuffled buckets of raw rows."""
