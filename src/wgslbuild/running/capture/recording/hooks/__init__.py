"""The code that runs inside a recorded application."""
