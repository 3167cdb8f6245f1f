"""The loop that an engine's process runs."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable
    from typing import Protocol

    from wgslbuild.base.channel import Channel
    from wgslbuild.building.engines.protocol import Hello, PipelineRequest, Role, Verdict

    class Compiler(Protocol):
        def hello(self) -> Hello: ...

        def compile(self, text: str, pipelines: list[PipelineRequest], role: Role) -> Verdict: ...


# The parent's work cannot be spread over cores, so the engines run at a lower priority.
_NICENESS = 4


def serve_engine(channel: "Channel", start: "Callable[[], Compiler]") -> None:
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    try:
        engine = start()
    except Exception as error:
        channel.send({"unavailable": " ".join(str(error).split()) or type(error).__name__})
        return
    channel.send(engine.hello())
    for request in channel:
        channel.send(engine.compile(*request))
