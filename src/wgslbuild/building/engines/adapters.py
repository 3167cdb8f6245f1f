"""The machine's real adapters, as wgpu sees them. Drivers load in a child process."""

from typing import Any

from wgslbuild.base.channel import Channel
from wgslbuild.base.child import Child, ChildEnded
from wgslbuild.building.engines.quick_cffi import parse_only_mentioned_typedefs

_SECONDS = 60.0
_KIND_ORDER = ("DiscreteGPU", "IntegratedGPU", "VirtualGPU", "CPU")


def list_adapters() -> list[dict[str, Any]]:
    """The most capable adapter comes first. If a driver crashes, the list is empty."""
    child = Child(__name__)
    try:
        adapters: list[dict[str, Any]] = child.receive(_SECONDS)
    except ChildEnded:
        return []
    finally:
        child.close()
    return sorted(
        adapters, key=lambda adapter: (adapter["backend"] == "OpenGL", _rank(adapter["kind"]))
    )


def _rank(kind: str) -> int:
    return _KIND_ORDER.index(kind) if kind in _KIND_ORDER else len(_KIND_ORDER)


def serve(channel: Channel) -> None:
    parse_only_mentioned_typedefs()
    import wgpu

    channel.send(
        [
            {
                "name": adapter.info["device"],
                "backend": adapter.info["backend_type"],
                "kind": adapter.info["adapter_type"],
                "driver": adapter.info["description"],
                "features": sorted(adapter.features),
                "limits": dict(adapter.limits),
            }
            for adapter in wgpu.gpu.enumerate_adapters_sync()
        ]
    )
