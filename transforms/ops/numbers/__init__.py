"""The ops on numbers and times."""
