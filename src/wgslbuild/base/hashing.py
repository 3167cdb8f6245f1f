"""The hash used for cache keys. Published digests are sha256, and are made in `refs`."""

from blake3 import blake3


def content_hash(data: bytes, more: bytes = b"") -> str:
    """Hashes `data` followed by `more`."""
    return (blake3(data).update(more) if more else blake3(data)).hexdigest()
