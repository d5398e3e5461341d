"""What is known of each row beside its values: its hashes and its entry in the row index."""
