"""An entry's key, digest and ref, as Doppler defines them."""

import functools
import hashlib
import re

REF_VERSION = "1.0.0"

_NOT_ALPHANUMERIC = re.compile("[^a-z0-9]+")


def entry_key(kernel: str, entry: str) -> str:
    return f"{kernel}#{entry}"


def entry_digest(source: str, entry: str) -> str:
    """Returns the hex sha256 of an entry point of normalised WGSL."""
    return hashlib.sha256(f"{source}\n@@entry:{entry}".encode()).hexdigest()


@functools.lru_cache(maxsize=2**15)
def ref_id(kernel: str, entry: str) -> str:
    return f"{_token(kernel.strip().lower().removesuffix('.wgsl'))}.{_token(entry.lower())}"


def kernel_ref(kernel: str, entry: str, digest: str) -> dict[str, str]:
    return {"id": ref_id(kernel, entry), "version": REF_VERSION, "digest": f"sha256:{digest}"}


def _token(lowered: str) -> str:
    return _NOT_ALPHANUMERIC.sub(".", lowered).strip(".") or "kernel"
