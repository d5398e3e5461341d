"""Makes a job from a config, finds the work that is done already, and runs the rest."""
