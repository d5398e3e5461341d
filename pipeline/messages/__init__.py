"""What users are shown: findings, the settings to paste, and stored values."""
