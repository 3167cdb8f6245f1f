"""The database: all reading of inputs, and cached results with the inputs that they used."""
