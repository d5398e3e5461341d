"""What a run keeps while it works, and how that becomes the output, whole or not at all."""
