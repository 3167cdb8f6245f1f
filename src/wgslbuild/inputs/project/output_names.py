"""The names of what a build writes."""

TABLE_JS = "kernel-ref-digests.js"
TABLE_JSON = "kernel-ref-digests.json"
LOCK = "wgslbuild.lock"
DIGEST_FILES = (TABLE_JS, TABLE_JSON, LOCK)
"""All that goes into `digests/`."""

REFS = "kernel-refs.json"
MANIFEST = "manifest.json"
OWNED_LIST = ".wgslbuild-outputs"
OUT_NAMES = (
    *(REFS, MANIFEST, OWNED_LIST, "registry.json"),
    *("wgsl", "js", "python", "packages", "operators"),
)
"""The files and folders at the top of `out/`."""
