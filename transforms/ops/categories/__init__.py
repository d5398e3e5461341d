"""The ops on categories."""
