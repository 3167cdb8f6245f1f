"""The npm package of a release: the JavaScript runtime, with the WGSL where it looks for it."""

import re
import unicodedata
from collections.abc import Mapping

from wgslbuild.inputs.project.output_names import MANIFEST, REFS
from wgslbuild.releases.layout import DEFAULT_NAME, Identity, json_bytes

NPM_TOP = "package"

_FOLDERS = ("js/", "wgsl/")
_FILES = (MANIFEST, REFS, "registry.json")
# The plugin builds a project's sources, which the package does not hold.
_VITE_PLUGIN = ("js/vite", "js/internal/vite-")
_SHORT_NAMES = ("kernels", "operators", "runtime", "all-wgsl", "hot")
# Every path that could be imported before the package had `exports`, with or without `.js`.
_LONG_EXPORTS = {
    "./js": "./js/index.js",
    "./js/*.js": "./js/*.js",
    "./js/*.json": "./js/*.json",
    "./js/*": "./js/*.js",
    "./*": "./*",
}
_PRERELEASE = r"(?:0|[1-9][0-9]*|[0-9]*[A-Za-z-][0-9A-Za-z-]*)"
_VERSION = re.compile(
    r"v?([0-9]{1,15})(?:\.([0-9]{1,15}))?(?:\.([0-9]{1,15}))?"
    rf"((?:-{_PRERELEASE}(?:\.{_PRERELEASE})*)?(?:\+[0-9A-Za-z-]+(?:\.[0-9A-Za-z-]+)*)?)"
)


def npm_files(identity: Identity, out: Mapping[str, bytes]) -> dict[str, bytes]:
    modules = {f"./{name}": f"./js/{name}.js" for name in _SHORT_NAMES if f"js/{name}.js" in out}
    exports = {".": "./js/index.js", **modules, **_LONG_EXPORTS}
    described = {
        "name": npm_name(identity.name),
        "version": npm_version(identity.version),
        "description": "WebGPU kernels, with a loader that checks their digests",
        **({"license": identity.license} if identity.license else {}),
        "type": "module",
        "main": "./js/index.js",
        "types": "./js/index.d.ts",
        "exports": exports,
        "sideEffects": ["./js/all-wgsl.js"],
    }
    files = {
        name: data
        for name, data in out.items()
        if (name.startswith(_FOLDERS) or name in _FILES) and not name.startswith(_VITE_PLUGIN)
    }
    return files | {"package.json": json_bytes(described)}


def npm_name(name: str) -> str:
    """The nearest name that npm takes."""
    parts = [_slug(part, "._") or DEFAULT_NAME for part in name.split("/")]
    return f"@{parts[0]}/{parts[1]}" if len(parts) > 1 else parts[0]


def npm_version(version: str) -> str:
    """npm takes only semver: `v1.2` is 1.2.0, and `nightly` a prerelease of 0.0.0."""
    if match := _VERSION.fullmatch(version):
        return ".".join(str(int(number or 0)) for number in match.groups()[:3]) + match[4]
    return f"0.0.0-v-{_slug(version, '')}"


def _slug(text: str, kept: str) -> str:
    plain = unicodedata.normalize("NFKD", text).encode("ascii", "ignore").decode().lower()
    return re.sub(f"[^a-z0-9{kept}-]+", "-", plain).strip("-._")
