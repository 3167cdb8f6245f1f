"""What the user has told us: options, the config, profiles and the registry."""
