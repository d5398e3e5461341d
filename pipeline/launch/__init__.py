"""Makes a job of a config, finds what is done already, and runs the rest."""
