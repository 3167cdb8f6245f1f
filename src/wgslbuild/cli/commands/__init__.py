"""One module a command. Its docstring is the description that `--help` prints."""
