"""The loop that an engine's process runs."""

import os

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Callable

    from wgslbuild.base.channel import Channel
    from wgslbuild.building.engines.dawn import Dawn
    from wgslbuild.building.engines.naga import Naga

# The parent's work cannot be spread over cores, so the engines run at a lower priority.
_NICENESS = 4


def serve_engine(channel: "Channel", start: "Callable[[], Dawn | Naga]") -> None:
    if hasattr(os, "nice"):
        os.nice(_NICENESS)
    try:
        engine = start()
    except Exception as error:
        channel.send({"unavailable": " ".join(str(error).split()) or type(error).__name__})
        return
    channel.send(engine.hello())
    for text, pipelines in channel:
        channel.send(engine.compile(text, pipelines))
