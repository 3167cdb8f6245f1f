"""Digest: published sha256 digests, kernel refs and the order of their tables."""
