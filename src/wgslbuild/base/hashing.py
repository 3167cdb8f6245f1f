"""The hash used for cache keys. Published digests are sha256, and are made in `refs`."""

from blake3 import blake3


def content_hash(data: bytes) -> str:
    return blake3(data).hexdigest()
