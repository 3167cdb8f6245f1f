"""What the build remembers: files as they were read, step results by content, no-op stamps."""
