"""What every stage shares: diagnostics, text, JSON, hashing, files and child processes."""
