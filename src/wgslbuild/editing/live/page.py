"""The status page as one HTML document: live, or with a build's data packed inside it."""

import base64
import functools
import hashlib
import json
import os
import zlib

from wgslbuild.editing.live.status import Status

_ASSETS = os.path.join(os.path.dirname(os.path.abspath(__file__)), "assets")
# One script, in this order, so that the page needs no other file.
_SCRIPTS = (
    "dom",
    "data",
    "place",
    "code",
    "structs",
    "findings",
    "entry",
    "kernel",
    "summary",
    "search",
    "list",
    "main",
)
# Variants are much alike and pack well together; the page unpacks only the pack that it shows.
_KERNELS_PER_PACK = 32


@functools.cache
def live_page() -> bytes:
    return _page(None)


def static_page(status: Status) -> bytes:
    index = status.index()
    names = [row["name"] for row in index["kernels"]]
    packs = [
        _packed([status.detail(name) for name in names[start : start + _KERNELS_PER_PACK]])
        for start in range(0, len(names), _KERNELS_PER_PACK)
    ]
    return _page({"index": index, "packSize": _KERNELS_PER_PACK, "packs": packs})


def _packed(value: object) -> str:
    return base64.b64encode(zlib.compress(json.dumps(value).encode())).decode()


def _page(data: object) -> bytes:
    style = _asset("status.css")
    script = "\n".join(_asset(f"{name}.js") for name in _SCRIPTS)
    # Should users' text ever get into the page as markup, the browser will still run none of it.
    policy = (
        f"default-src 'none'; script-src {_allowing(script)}; style-src {_allowing(style)}; "
        "connect-src 'self'; img-src data:; base-uri 'none'"
    )
    embedded = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    page = _asset("status.html").format(policy=policy, style=style, script=script, data=embedded)
    return page.encode()


def _allowing(text: str) -> str:
    return f"'sha256-{base64.b64encode(hashlib.sha256(text.encode()).digest()).decode()}'"


def _asset(name: str) -> str:
    with open(os.path.join(_ASSETS, name), encoding="utf-8") as stream:
        return stream.read()
