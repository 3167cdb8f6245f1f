"""What a build reads: files and caches, and the settings of a project."""
