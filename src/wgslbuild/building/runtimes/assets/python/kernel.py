"""One entry point: what it binds, how its buffers are laid out, and what it needs of a device."""

import re
from collections.abc import Mapping, Sequence
from typing import Any, Generic, TypeAlias, TypeVar, cast

from .packing import Packer

T = TypeVar("T")
Structs = TypeVar("Structs")
Bindings = TypeVar("Bindings")
Resources = TypeVar("Resources", bound=Mapping[str, object])

Device: TypeAlias = Any
"""A `wgpu.GPUDevice`. wgpu-py publishes no types, so its objects are `Any` here."""

_VISIBILITY = {"vertex": 1, "fragment": 2, "compute": 4}


class Binding:
    def __init__(self, description: Mapping[str, Any]) -> None:
        self.name: str = description["name"]
        self.group: int = description["group"]
        self.binding: int = description["binding"]
        self.type: str = description["type"]


class BufferBinding(Binding, Packer[T]):
    """A buffer's binding is also its packer."""

    def __init__(self, description: Mapping[str, Any], structs: Mapping[str, Any]) -> None:
        Binding.__init__(self, description)
        Packer.__init__(self, self.name, description["shape"], description["minSize"], structs)


class Kernel(Generic[Structs, Bindings, Resources]):
    """An entry point, made from its entry in manifest.json.

    `None` is what the build could not tell.
    """

    def __init__(self, description: Mapping[str, Any]) -> None:
        self.kernel: str = description["kernel"]
        self.entry: str = description["entry"]
        self.key = f"{self.kernel}#{self.entry}"
        self.digest: str = description["digest"]
        self.interface_digest: str | None = description.get("interfaceDigest")
        """Equal for two builds of a kernel that need the same host code."""
        self.stage: str = description["stage"]
        self.reflected: bool = description.get("reflected", True)
        """False if the WGSL compiled but the build could not read its bindings and overrides."""
        self.workgroup_size: Sequence[int | None] | None = description["workgroupSize"]
        """With every override at its default, like `workgroup_bytes`."""
        self.workgroup_bytes: int | None = description["workgroupBytes"]
        self.immediate_bytes: int = description.get("immediateBytes") or 0
        self.required_features: Sequence[str] = description["requiredFeatures"]
        self.required_language_features: Sequence[str] = description.get(
            "requiredLanguageFeatures", []
        )
        self.required_limits: Mapping[str, int] = description["requiredLimits"]
        self.overrides: Sequence[Mapping[str, Any]] = description["overrides"]
        self.pipelines: Sequence[Mapping[str, Any]] = description["pipelines"]
        """The sets of pipeline constants that the build checked."""
        self.params: Mapping[str, Any] = description.get("params", {})
        """A variant's parameters or defines."""
        self.grid: Mapping[str, Sequence[Any]] | None = description.get("grid")
        """The config's `grid`, which `run_kernel` and `dispatch` use when they are given none."""

        structs, bindings = description["structs"], description["bindings"]
        packers = {
            name: Packer[Any](name, {"kind": "struct", "name": name}, struct["size"], structs)
            for name, struct in structs.items()
        }
        self._bindings = {
            each["name"]: BufferBinding[Any](each, structs) if "shape" in each else Binding(each)
            for each in bindings
        }
        self.structs = cast(Structs, packers)
        self.bindings = cast(Bindings, self._bindings)
        layouts = _describe_layouts(bindings, _VISIBILITY[self.stage])
        self.bind_group_layouts = layouts if self.reflected else None
        """By group, the `entries` for `device.create_bind_group_layout`."""

    def get_bind_group_layouts(self, device: Device) -> Sequence[Any]:
        """Returns the layouts by group. They are made once for each device."""
        if self.bind_group_layouts is None:
            raise ValueError(f"the build could not work out a binding of {self.key}")
        cache = device_cache(device)
        if (key := ("layouts", self.digest)) not in cache:
            create = device.create_bind_group_layout
            cache[key] = tuple(create(entries=entries) for entries in self.bind_group_layouts)
        layouts: Sequence[Any] = cache[key]
        return layouts

    def create_bind_groups(self, device: Device, resources: Resources) -> list[Any]:
        """Creates the bind groups, in order, from a resource for each binding's name."""
        layouts = self.get_bind_group_layouts(device)
        for name in resources:
            if name not in self._bindings:
                names = ", ".join(self._bindings) or "none"
                raise ValueError(f"{self.key} uses no binding {name!r}; it uses {names}")
        entries: list[list[dict[str, Any]]] = [[] for _ in layouts]
        for name, each in self._bindings.items():
            if name not in resources:
                raise ValueError(f"{self.key} needs a resource for {name!r}")
            entries[each.group].append({"binding": each.binding, "resource": resources[name]})
        return [
            device.create_bind_group(label=self.key, layout=layout, entries=group)
            for layout, group in zip(layouts, entries, strict=True)
        ]


AnyKernel: TypeAlias = Kernel[Any, Any, Any]


def device_cache(device: Device) -> dict[object, Any]:
    """Returns a cache that is kept on the device.

    Its objects refer to the device, so a weak dictionary would never let it go.
    """
    cache: dict[object, Any] = device.__dict__.setdefault("_wgsl_kernels_cache", {})
    return cache


def split_words(name: str, separator: str) -> str:
    """Spells a WebGPU name as wgpu-py does: `sampleType` becomes `sample_type`."""
    return re.sub("(?<=[a-z])(?=[A-Z0-9])", separator, name).lower()


def _describe_layouts(
    bindings: Sequence[Mapping[str, Any]], visibility: int
) -> list[list[dict[str, Any]]] | None:
    if any(
        None in (each["group"], each["binding"]) or each["type"] == "unknown" for each in bindings
    ):
        return None
    groups = max((each["group"] + 1 for each in bindings), default=0)
    layouts: list[list[dict[str, Any]]] = [[] for _ in range(groups)]
    for each in bindings:
        buffer = {"type": each["type"], "minBindingSize": each.get("minSize") or 0}
        entry = {"binding": each["binding"], "visibility": visibility}
        for kind, layout in each.get("layout", {"buffer": buffer}).items():
            entry[split_words(kind, "_")] = {split_words(k, "_"): v for k, v in layout.items()}
        layouts[each["group"]].append(entry)
    return layouts
