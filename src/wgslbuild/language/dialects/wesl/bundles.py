"""WESL libraries from npm, whose modules are strings in JavaScript files. None of it is run."""

import functools
import itertools
from typing import Any, NamedTuple

from wgslbuild.language.dialects.expanding import InputFile
from wgslbuild.language.dialects.hosts.literals import Literal, scan
from wgslbuild.language.dialects.hosts.values import parts_of

_DEFAULT_BUNDLE = "dist/weslBundle.js"


class BundledModule(NamedTuple):
    text: str
    bundle: InputFile
    start: int
    end: int
    """Of its string in the bundle."""


def bundle_for(package_json: dict[str, Any], segments: tuple[str, ...]) -> str | None:
    """The file that the package exports under this path, as Node would find it."""
    exports = package_json.get("exports", _DEFAULT_BUNDLE)
    if not (isinstance(exports, dict) and any(key.startswith(".") for key in exports)):
        exports = {".": exports}
    subpath = "/".join((".", *segments))
    if subpath in exports:
        return _target(exports[subpath])
    for pattern in sorted(exports, key=len, reverse=True):
        before, star, after = pattern.partition("*")
        if star and subpath.startswith(before) and subpath.endswith(after):
            target = _target(exports[pattern])
            return target and target.replace("*", subpath[len(before) : len(subpath) - len(after)])
    return None


def _target(export: object) -> str | None:
    while isinstance(export, dict):
        export = next((export[key] for key in export if key in ("import", "default")), None)
    return export if isinstance(export, str) else None


@functools.lru_cache(maxsize=256)
def parse_bundle(file: str, text: str) -> dict[str, BundledModule]:
    """Returns a bundle's modules by their paths in the package."""

    def value(literal: Literal) -> str:
        return "".join(part.text for part in parts_of(text, literal, "javascript"))

    bundle = InputFile(file, text)
    literals = (token for token in scan(text, "javascript") if isinstance(token, Literal))
    return {
        value(key).removeprefix("./"): BundledModule(value(code), bundle, code.start, code.end)
        for key, code in itertools.pairwise(literals)
        if text[key.end : code.start].strip() == ":"
    }
