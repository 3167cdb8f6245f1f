"""Running an application under a recorder, which writes a capture."""
