"""The third stage: from buckets and a graph to a published output."""
