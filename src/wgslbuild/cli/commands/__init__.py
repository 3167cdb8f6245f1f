"""One module per command. Its docstring is the description that `--help` prints."""
