"""The uncompressed texture formats: https://www.w3.org/TR/webgpu/#texture-format-caps"""

from collections.abc import Container
from typing import NamedTuple


class Format(NamedTuple):
    kind: str
    """`unorm`, `snorm`, `uint`, `sint`, `float`, `ufloat`, `srgb` or `shared-exponent`."""
    bits: tuple[int, ...]
    """Of each channel, from a texel's lowest bits up."""
    size: int
    """Of a texel, in bytes."""
    blue_first: bool = False

    @property
    def scalar(self) -> str:
        """The WGSL type of a channel."""
        return {"uint": "u32", "sint": "i32"}.get(self.kind, "f32")

    @property
    def step(self) -> float:
        """The largest gap between two values that a normalised channel can hold, or else 0."""
        if self.kind not in ("unorm", "snorm", "srgb"):
            return 0
        return 1 / ((1 << max(self.bits) - (self.kind == "snorm")) - 1)


_KINDS = {
    8: ("unorm", "snorm", "uint", "sint"),
    16: ("unorm", "snorm", "uint", "sint", "float"),
    32: ("uint", "sint", "float"),
}
FORMATS = {
    **{
        f"{channels}{bits}{kind}": Format(kind, (bits,) * len(channels), bits * len(channels) // 8)
        for channels in ("r", "rg", "rgba")
        for bits, kinds in _KINDS.items()
        for kind in kinds
    },
    "rgba8unorm-srgb": Format("srgb", (8,) * 4, 4),
    "bgra8unorm": Format("unorm", (8,) * 4, 4, blue_first=True),
    "bgra8unorm-srgb": Format("srgb", (8,) * 4, 4, blue_first=True),
    "rgb10a2unorm": Format("unorm", (10, 10, 10, 2), 4),
    "rgb10a2uint": Format("uint", (10, 10, 10, 2), 4),
    "rg11b10ufloat": Format("ufloat", (11, 11, 10), 4),
    "rgb9e5ufloat": Format("shared-exponent", (9, 9, 9), 4),
    "depth16unorm": Format("unorm", (16,), 2),
    # A device chooses how to store depth24plus, and a float is one of its choices.
    "depth24plus": Format("float", (32,), 4),
    "depth32float": Format("float", (32,), 4),
}


def format_feature(name: str) -> str | None:
    """The feature that a device needs to have a texture of this format at all."""
    is_16_bit_norm = name.endswith(("16unorm", "16snorm")) and name[0] == "r"
    return "texture-formats-tier1" if is_16_bit_norm else None


def is_filterable(name: str, features: Container[str]) -> bool:
    """Whether a device with these features can blend the texels of a format of floats."""
    if name.startswith("depth") or format_feature(name):
        return False
    return not name.endswith("32float") or "float32-filterable" in features
