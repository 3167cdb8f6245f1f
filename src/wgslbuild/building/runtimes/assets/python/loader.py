"""From a kernel to a pipeline: read its WGSL, check the digest, check the device, compile once."""

import hashlib
import re
import unicodedata
from os import PathLike
from pathlib import Path
from typing import Any

from ._constants import Constants, constant_key, pipeline_constants
from ._data import OUT
from .catalog import get_kernel
from .device import DeviceError, check_device
from .kernel import AnyKernel, Device, device_cache
from .registry import resolve_kernel_config

_folder = OUT / "wgsl"


class DigestError(RuntimeError):
    """A kernel's WGSL is not the text that was built."""


def set_kernel_folder(folder: str | PathLike[str] | None) -> None:
    """Where out/wgsl/ is, if not in its place beside out/python/."""
    global _folder
    _folder = OUT / "wgsl" if folder is None else Path(folder)


def load_source(kernel: AnyKernel) -> str:
    """Raises a `DigestError` for a text whose digest is not the kernel's."""
    path = _folder / kernel.kernel
    return _verified(kernel, path.read_bytes().decode(errors="replace"), str(path))


def load_shader_module(device: Device, kernel: AnyKernel, *, source: str | None = None) -> Any:
    """Compiles the module, for render pipelines and layouts of your own.

    A given `source` is checked like a file.
    """
    code = None if source is None else _verified(kernel, source, "the given source")
    cache = device_cache(device)
    if (key := ("module", kernel.digest)) not in cache:
        code = code or load_source(kernel)
        if "subgroups" in kernel.required_features and "subgroups" not in device.features:
            code = _without_subgroups_directive(code)
        cache[key] = device.create_shader_module(label=kernel.kernel, code=code)
    return cache[key]


def load_pipeline(
    device: Device,
    kernel: AnyKernel,
    *,
    constants: Constants | None = None,
    source: str | None = None,
) -> Any:
    """Checks the device and the digest first. Cached by device, digest and constants."""
    if kernel.stage != "compute":
        raise ValueError(f"{kernel.key} is a {kernel.stage} entry point: use load_shader_module")
    values = pipeline_constants(kernel, constants)
    for override in kernel.overrides:
        if override["required"] and constant_key(override) not in values:
            raise ValueError(f"{kernel.key} needs a value for the override {override['name']}")
    check_device(device, kernel, constants)
    module = load_shader_module(device, kernel, source=source)
    cache = device_cache(device)
    if (key := ("pipeline", kernel.digest, frozenset(values.items()))) not in cache:
        layout = "auto"
        if kernel.bind_group_layouts is not None:
            groups = list(kernel.get_bind_group_layouts(device))
            # Older releases of wgpu-py do not know this argument.
            immediates = {"immediate_size": size} if (size := kernel.immediate_bytes) else {}
            layout = device.create_pipeline_layout(bind_group_layouts=groups, **immediates)
        stage = {"module": module, "entry_point": kernel.entry, "constants": values}
        try:
            pipeline = device.create_compute_pipeline(
                label=kernel.key, layout=layout, compute=stage
            )
        except Exception as error:  # wgpu and wgpudawn each have their own classes
            raise DeviceError(f"this device refuses {kernel.key}: {error}") from error
        cache[key] = pipeline
    return cache[key]


def load_variant(
    device: Device, operation: str, variant: str, *, constants: Constants | None = None
) -> tuple[AnyKernel, Any]:
    """A variant's kernel and pipeline, with its `wgslOverrides` under any constants given here."""
    config = resolve_kernel_config(operation, variant)
    if config is None:
        raise KeyError(f"the registry has no variant {operation}/{variant}")
    file = unicodedata.normalize("NFC", config["wgsl"].strip())
    kernel = get_kernel(f"{file}#{config['entryPoint'].strip()}")
    merged = {**config["wgslOverrides"], **(constants or {})}
    return kernel, load_pipeline(device, kernel, constants=merged)


def _verified(kernel: AnyKernel, text: str, origin: str) -> str:
    """The text as the build hashed it, whatever a checkout did to its line ends."""
    source = re.sub(r"\r\n?", "\n", text.removeprefix("\ufeff"))
    digest = hashlib.sha256(f"{source}\n@@entry:{kernel.entry}".encode()).hexdigest()
    if digest != kernel.digest:
        raise DigestError(
            f"refusing {kernel.key}: {origin} has the digest {digest}, not {kernel.digest}. "
            "The WGSL and this runtime must come from the same build."
        )
    return source


def _without_subgroups_directive(code: str) -> str:
    """wgpu-native has the subgroup built-ins, but refuses the directive that enables them."""

    def rewrite(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        names = re.findall(r"\w+", re.sub(r"//.*|/\*[\s\S]*?\*/", " ", found[1]))
        kept = ", ".join(name for name in names if name != "subgroups")
        return (f"enable {kept};" if kept else "") + "\n" * found[0].count("\n")

    return re.sub(r"//.*|/\*[\s\S]*?\*/|\benable\b([^;]+);", rewrite, code)
