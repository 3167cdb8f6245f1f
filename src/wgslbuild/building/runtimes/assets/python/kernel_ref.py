"""Kernel refs: `{id, version, digest}` for an entry point, compatible with Doppler's.

In each function both names are trimmed, a blank entry means `main`, and a blank kernel raises.
"""

import hashlib
import re
from typing import TypedDict

from ._data import table
from .matcher import JS_WHITESPACE

KERNEL_REF_VERSION = "1.0.0"


class KernelRef(TypedDict):
    id: str
    version: str
    digest: str


def get_kernel_ref_content_digest(kernel: str, entry: str | None = None) -> str:
    key, _ = _identify(kernel, entry)
    if key not in table("digests"):
        raise KeyError(f"this build has no digest for {key!r}")
    return str(table("digests")[key])


def build_kernel_ref_from_kernel_entry(kernel: str, entry: str | None = None) -> KernelRef:
    return _ref(_identify(kernel, entry)[1], get_kernel_ref_content_digest(kernel, entry))


def build_legacy_kernel_ref_from_kernel_entry(kernel: str, entry: str | None = None) -> KernelRef:
    """A ref whose digest is that of the key, not of the source. The entry need not exist."""
    key, ref_id = _identify(kernel, entry)
    return _ref(ref_id, hashlib.sha256(key.encode()).hexdigest())


def is_kernel_ref_bound_to_kernel(ref: object, kernel: str, entry: str | None = None) -> bool:
    if not isinstance(ref, dict):
        return False
    current = build_kernel_ref_from_kernel_entry(kernel, entry)
    return all(ref.get(field) == value for field, value in current.items())


def _identify(kernel: str, entry: str | None) -> tuple[str, str]:
    """The key and the ref's id."""
    file, name = kernel.strip(JS_WHITESPACE), (entry or "").strip(JS_WHITESPACE) or "main"
    if not file:
        raise ValueError("a kernel ref needs the kernel's file name")
    return f"{file}#{name}", f"{_token(file.lower().removesuffix('.wgsl'))}.{_token(name)}"


def _token(text: str) -> str:
    return ".".join(re.findall("[a-z0-9]+", text.lower())) or "kernel"


def _ref(ref_id: str, digest: str) -> KernelRef:
    return KernelRef(id=ref_id, version=KERNEL_REF_VERSION, digest=f"sha256:{digest}")
