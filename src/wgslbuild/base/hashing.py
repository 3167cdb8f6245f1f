"""The hash behind cache keys. Published digests are sha256 and live in `digests`."""

from blake3 import blake3


def content_hash(data: bytes) -> str:
    return blake3(data).hexdigest()
