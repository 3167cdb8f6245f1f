"""The build: from a list of shaders to verdicts and output files."""
