"""The database: the only way to the inputs, and every result with what it was computed from."""
