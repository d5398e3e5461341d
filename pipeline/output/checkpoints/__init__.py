"""Results that a later run can take over, after a kill or from the cache."""
