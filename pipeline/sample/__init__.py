"""The table that runs when no input is given."""
