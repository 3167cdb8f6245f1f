"""A program's texture views as a device's textures, kept in step with the buffers behind them."""

import itertools
import re
from collections.abc import Container, Iterable, Mapping
from dataclasses import asdict
from typing import Any, NamedTuple

from wgslbuild.webgpu.formats import FORMATS, is_filterable
from wgslbuild.webgpu.program import BufferRange, Sampler, Slot, TextureView

_ROW_ALIGNMENT = 256
# A copy cannot write most depth formats, so a render pass draws their depths.
_DRAW_DEPTHS = """
override FIRST: u32;
override WIDTH: u32;
override IS_UNORM: bool;
@group(0) @binding(0) var<storage> words: array<u32>;
@vertex fn cover(@builtin(vertex_index) i: u32) -> @builtin(position) vec4f {
  return vec4f(f32(i & 1) * 4 - 1, f32(i >> 1) * 4 - 1, 0, 1);
}
@fragment fn depth(@builtin(position) at: vec4f) -> @builtin(frag_depth) f32 {
  let i = FIRST + u32(at.y) * WIDTH + u32(at.x);
  if IS_UNORM { return unpack2x16unorm(words[i / 2])[i % 2]; }
  return bitcast<f32>(words[i]);
}
"""


class Move(NamedTuple):
    """A copy between a view's bytes and its texture."""

    view: TextureView
    into_texture: bool


class Textures:
    """A texture is copied only if a command needs what another has changed, so that timing one
    dispatch times no copy."""

    def __init__(self, device: Any, buffers: Mapping[str, Any]) -> None:
        self._device = device
        self._buffers = buffers
        self._textures: dict[TextureView, Any] = {}
        self._stale: set[TextureView] = set()
        self._changed: dict[TextureView, None] = {}

    def create(self, bound: Iterable[tuple[Slot, BufferRange | Sampler]]) -> None:
        usages: dict[TextureView, set[str]] = {}
        for slot, view in bound:
            if isinstance(view, TextureView):
                is_sampled = slot.type in ("texture", "depth-texture")
                usage = "TEXTURE_BINDING" if is_sampled else "STORAGE_BINDING|COPY_SRC"
                filling = "RENDER_ATTACHMENT" if "depth" in view.format else "COPY_DST"
                usages.setdefault(view, {filling}).add(usage)
        for view, usage_names in usages.items():
            self._textures[view] = self._device.create_texture(
                label=view.resource,
                size=view.extent,
                mip_level_count=len(view.levels),
                dimension=view.dimension[:2],
                format=view.format,
                usage="|".join(sorted(usage_names)),
            )

    def binding(self, bound: TextureView | Sampler) -> Any:
        if isinstance(bound, TextureView):
            return self._textures[bound].create_view(dimension=bound.dimension)
        # The Python bindings spell `magFilter` as `mag_filter`.
        settings = {re.sub("(?=[A-Z])", "_", k).lower(): v for k, v in asdict(bound).items()}
        return self._device.create_sampler(**settings)

    def first_moves(self) -> list[Move]:
        return [Move(view, True) for view in self._textures]

    def last_moves(self) -> list[Move]:
        return [Move(view, False) for view in self._changed]

    def moves_before(
        self, used: Iterable[BufferRange], targets: Iterable[BufferRange]
    ) -> list[Move]:
        """Call it for each command in turn, with what that uses and, of that, what it writes."""
        if not self._textures:
            return []
        moves = []
        for place in used:
            for view in self._sharing(place, self._changed):
                del self._changed[view]
                moves.append(Move(view, False))
            if isinstance(place, TextureView) and place in self._stale:
                self._stale.remove(place)
                moves.append(Move(place, True))
        for place in targets:
            self._stale.update(self._sharing(place, self._textures))
            if isinstance(place, TextureView):
                self._changed[place] = None
        return moves

    def _sharing(self, place: BufferRange, views: Iterable[TextureView]) -> list[TextureView]:
        return [view for view in views if view != place and view.overlaps(place)]

    def encode(self, encoder: Any, move: Move) -> None:
        view, texel = move.view, FORMATS[move.view.format].size
        for level, start in enumerate(view.levels):
            width, height, depth = view.level_extent(level)
            row, start = width * texel, view.offset + start
            if "depth" in view.format:
                for layer in range(depth):
                    self._draw_depths(encoder, view, level, layer, start + layer * height * row)
                continue
            # One copy takes several rows only if they are aligned.
            rows, layers = (1, 1) if row % _ROW_ALIGNMENT else (height, depth)
            for z, y in itertools.product(range(0, depth, layers), range(0, height, rows)):
                texels = {"texture": self._textures[view], "mip_level": level, "origin": (0, y, z)}
                data = {
                    "buffer": self._buffers[view.resource],
                    "offset": start + (z * height + y) * row,
                    "bytes_per_row": row + -row % _ROW_ALIGNMENT,
                    "rows_per_image": rows,
                }
                if move.into_texture:
                    encoder.copy_buffer_to_texture(data, texels, (width, rows, layers))
                else:
                    encoder.copy_texture_to_buffer(texels, data, (width, rows, layers))

    def _draw_depths(
        self, encoder: Any, view: TextureView, level: int, layer: int, start: int
    ) -> None:
        device, format_ = self._device, FORMATS[view.format]
        module = device.create_shader_module(code=_DRAW_DEPTHS)
        constants = {
            "FIRST": start // format_.size,
            "WIDTH": view.level_extent(level)[0],
            "IS_UNORM": int(format_.kind == "unorm"),
        }
        depth = {"format": view.format, "depth_write_enabled": True, "depth_compare": "always"}
        pipeline = device.create_render_pipeline(
            layout="auto",
            vertex={"module": module},
            fragment={"module": module, "targets": [], "constants": constants},
            depth_stencil=depth,
        )
        entry = {"binding": 0, "resource": {"buffer": self._buffers[view.resource]}}
        group = device.create_bind_group(layout=pipeline.get_bind_group_layout(0), entries=[entry])
        part = {"base_mip_level": level, "mip_level_count": 1, "base_array_layer": layer}
        target = self._textures[view].create_view(dimension="2d", array_layer_count=1, **part)
        attachment = {"view": target, "depth_load_op": "load", "depth_store_op": "store"}
        render = encoder.begin_render_pass(
            color_attachments=[], depth_stencil_attachment=attachment
        )
        render.set_pipeline(pipeline)
        render.set_bind_group(0, group)
        render.draw(3)
        render.end()

    def release(self) -> None:
        for texture in self._textures.values():
            texture.destroy()


def layout_entry(
    slot: Slot, bound: TextureView | Sampler, features: Container[str]
) -> dict[str, Any]:
    if isinstance(bound, Sampler):
        kind = "comparison" if bound.compare else "filtering" if bound.filters else "non-filtering"
        return {"sampler": {"type": kind}}
    shape = {"view_dimension": bound.dimension}
    if slot.type not in ("texture", "depth-texture"):
        access = slot.type.removesuffix("-texture")
        return {"storage_texture": {"access": access, "format": bound.format, **shape}}
    kind = "depth" if slot.type == "depth-texture" else FORMATS[bound.format].kind
    if kind not in ("depth", "uint", "sint"):
        kind = "float" if is_filterable(bound.format, features) else "unfilterable-float"
    return {"texture": {"sample_type": kind, **shape}}
