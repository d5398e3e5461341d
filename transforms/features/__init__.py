"""Features as a checked DAG of ops, and as the manifest lists them."""
