"""A package's `test.json`, run on every variant that can serve each case."""
