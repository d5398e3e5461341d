"""The output folder: its layout, its manifest, and the checks that it is whole."""
