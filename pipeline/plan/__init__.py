"""What the launcher decides before the job: inference, the plan, and the fingerprints."""
