"""Results that a later run can reuse, from a killed run or from the cache."""
