"""The messages between an engine's process and the build. All are JSON data."""

from typing import NotRequired, TypedDict

from wgslbuild.base.diagnostics import Severity

INSTALL_HINT = (
    "install a GPU driver, or a software one: 'apt install mesa-vulkan-drivers libvulkan1' "
    "on Debian and Ubuntu"
)

PipelineRequest = tuple[str, dict[str, float]]
"""A compute entry point, and its constants as WebGPU takes them."""


class Hello(TypedDict, total=False):
    """An engine's first message: what it runs on, or why it cannot."""

    adapter: str
    unavailable: str


class Message(TypedDict):
    severity: Severity
    text: str
    line: int | None
    column: int | None
    length: NotRequired[int]
    """In characters."""


class Verdict(TypedDict):
    messages: list[Message]
    """About the module."""
    pipelines: list[str | None]
    """The error of each requested pipeline. Empty when the module was refused."""
    unchecked: NotRequired[str]
    """Why this adapter can say neither yes nor no."""
    crash: NotRequired[str]
    """How the engine's process ended before it answered."""
    adapter: NotRequired[str]
