"""The formats whose rows are images with boxes."""
