"""A project's settings: options, the config, device profiles and the registry."""
