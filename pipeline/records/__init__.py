"""Record formats, encoded a column at a time."""
