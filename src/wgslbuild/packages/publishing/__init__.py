"""The published form of a package: its files, `metadata.json`, its card, and verifying them."""
