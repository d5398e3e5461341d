"""The config: its models, and how it is read from and written to YAML."""
