"""Pins: copies of `{kernel, entry, digest}` in an application's own JSON files."""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from wgslbuild.base.diagnostics import Diagnostic, Severity, Suggester
from wgslbuild.base.document import JsonDocument, describe
from wgslbuild.base.jsonedit import set_values
from wgslbuild.base.jsontext import JsonPath
from wgslbuild.base.text import decode_verbatim, split_bom

_BARE_DIGEST = re.compile("[0-9a-f]{64}")


class Pin(NamedTuple):
    kernel: str
    entry: str
    digest: object
    path: JsonPath

    @property
    def key(self) -> str:
        return f"{self.kernel}#{self.entry}"

    def spelling_of(self, digest: str) -> str:
        """A hex digest as this pin should hold it. A pin written without `sha256:` stays so."""
        return digest if _BARE_DIGEST.fullmatch(str(self.digest)) else f"sha256:{digest}"

    def is_stale(self, digests: Mapping[str, str]) -> bool:
        return self.key in digests and self.digest != self.spelling_of(digests[self.key])


class PinFile(JsonDocument):
    def __init__(self, text: str, file: str) -> None:
        super().__init__(text, file)
        self.pins = list(_find(self.data, ())) if isinstance(self.data, dict | list) else []


def check_pins(
    document: PinFile, digests: Mapping[str, str], severity: Severity = "warning"
) -> list[Diagnostic]:
    """One `pin` diagnostic for each pin that is stale, or whose key is not in `digests`."""
    diagnostics, entries = [], Suggester(digests)
    for pin in document.pins:
        if pin.key not in digests:
            problem, hint = "names no entry of this build", entries.hint(pin.key)
        elif pin.is_stale(digests):
            wanted = pin.spelling_of(digests[pin.key])
            problem = f"is stale: it has {pin.digest or describe(pin.digest)}, not {wanted}"
            hint = "review the kernel's change, then run `wgslbuild pins --update`"
        else:
            continue
        place = document.place((*pin.path, "digest"))
        message = f"the pin of {pin.key} {problem}"
        diagnostics.append(
            Diagnostic(
                severity, "pin", message, document.file, *place, pin.kernel, pin.entry, hint=hint
            )
        )
    return diagnostics


def update_pins(data: bytes, file: str, digests: Mapping[str, str]) -> bytes:
    """The file with its stale digests replaced, and every other byte as it was."""
    text = decode_verbatim(data, file)
    wanted = {
        (*pin.path, "digest"): pin.spelling_of(digests[pin.key])
        for pin in PinFile(text, file).pins
        if pin.is_stale(digests)
    }
    if not wanted:
        return data
    mark, encoding = split_bom(data)
    return mark + set_values(text, wanted).encode(encoding)


def _find(container: dict[str, Any] | list[Any], path: JsonPath) -> Iterator[Pin]:
    if isinstance(container, dict) and _is_pin(container):
        entry = (container.get("entry") or "").strip() or "main"
        yield Pin(container["kernel"].strip(), entry, container["digest"], path)
    for key, child in container.items() if isinstance(container, dict) else enumerate(container):
        if type(child) in (dict, list):
            yield from _find(child, (*path, key))


def _is_pin(item: dict[str, Any]) -> bool:
    kernel = item.get("kernel")
    if not isinstance(kernel, str) or isinstance(item.get("digest", {}), dict | list):
        return False
    if item.get("entry") is None:
        return kernel.strip().lower().endswith(".wgsl")
    return isinstance(item["entry"], str)
