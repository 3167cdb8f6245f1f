"""Reading the arguments of a logged call. Any of `INVALID` means that the call is no valid one."""

import re
from collections.abc import Iterator
from typing import Any, TypeVar
from urllib.parse import urlsplit
from urllib.request import url2pathname

from wgslbuild.base.spans import Span
from wgslbuild.running.capture.steps import CallSite
from wgslbuild.webgpu.program import BufferRange

T = TypeVar("T")

INVALID = (LookupError, TypeError, ValueError, AttributeError, OverflowError, RecursionError)
_FRAME = re.compile(r"(?:\s*at (?:async )?(?:.*? \()?|[^@/]*@)?(.+?):(\d+)(?::(\d+))?\)?")
_LIBRARY = re.compile(r"node_modules|(site|dist)-packages|\.min\.m?js|^https?://(?!127|localhost)")


def checked(value: Any, kind: type[T]) -> T:
    if not isinstance(value, kind):
        raise TypeError
    return value


def whole_number(value: Any) -> int:
    if not 0 <= (number := int(value)) < 2**53:
        raise ValueError
    return number


def label_of(descriptor: Any) -> str:
    return str((descriptor or {}).get("label") or "")[:200]


def buffer_range(buffer: Any, offset: Any, size: Any) -> BufferRange:
    start, whole = whole_number(offset or 0), checked(buffer, BufferRange).size
    length = whole - start if size is None else whole_number(size)
    if not start <= start + length <= -(-whole // 4) * 4 or start % 4:
        raise ValueError
    return BufferRange(buffer.resource, start, length)


def whole_words(place: BufferRange) -> BufferRange:
    if place.size % 4:
        raise ValueError
    return place


def call_site(lines: Iterator[str]) -> CallSite:
    frames = []
    for line in lines:
        match = _FRAME.fullmatch(line[:2000])
        if match and not re.search(r"^node:|node_modules/webgpu/|<anonymous>|^wasm:", match[1]):
            file = match[1]
            file = url2pathname(urlsplit(file).path) if file.startswith("file:") else file
            frames.append(Span(file, int(match[2]), int(match[3]) if match[3] else None))
    own = next((frame for frame in frames if not _LIBRARY.search(frame.file)), None)
    return tuple(dict.fromkeys(frames[:1] + ([own] if own else [])))
