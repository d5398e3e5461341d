"""What the launcher settles before the job: inference, the plan, and the fingerprints."""
