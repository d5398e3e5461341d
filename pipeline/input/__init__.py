"""FileState formats: how input is read and parsed, and how records are encoded."""
