"""Where the job runs: runners, storage, scratch files, and moving data between workers."""
