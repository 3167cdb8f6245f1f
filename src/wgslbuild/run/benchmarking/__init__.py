"""A package's `bench.json`: timing, tuning and comparing with a baseline."""
