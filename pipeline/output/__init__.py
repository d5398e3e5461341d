"""The output folder: its layout, its manifest, and how it is replaced safely."""
