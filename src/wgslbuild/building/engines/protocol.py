"""The messages between an engine's process and the build. All are JSON data."""

from typing import Literal, NotRequired, TypedDict

from wgslbuild.base.diagnostics import Severity

INSTALL_HINT = (
    "install a GPU driver, or a software one: 'apt install mesa-vulkan-drivers libvulkan1' "
    "on Debian and Ubuntu"
)

PipelineRequest = tuple[str, dict[str, float]]
"""A compute entry point, and its constants as WebGPU takes them."""

Role = Literal["judge", "quick", "thorough"]
"""An engine decides, or gives a second opinion: without its driver's compiler, or with it."""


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
    places: NotRequired[list[list[int | None] | None]]
    """The line and column of each of those errors, if their texts do not say."""
    unchecked: NotRequired[str]
    """Why this adapter can say neither yes nor no."""
    native: NotRequired[bool]
    """Whether it is unchecked for a feature of wgpu's own, which no adapter need have."""
    quick: NotRequired["Verdict"]
    """With a thorough opinion, the quick one."""
    crash: NotRequired[str]
    """How the engine's process ended before it answered."""
    adapter: NotRequired[str]
