"""A build's outputs: digest tables, refs, the manifest and the lock file, and writing them."""
