"""The device features and language features that a module needs in order to compile.

Directives name some. Others follow from what the code uses: `requires` is optional, and naga takes
subgroup calls with no `enable`. Code that no entry point reaches counts, since it is compiled too.
"""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wgslbuild.language.wgsl import tree
from wgslbuild.language.wgsl.module import Module
from wgslbuild.language.wgsl.overloads import SIGNATURES
from wgslbuild.language.wgsl.predeclared import TEMPLATES

_SUBGROUPS = "subgroups"
_READ_WRITE_TEXTURES = "readonly_and_readwrite_storage_textures"
# It tunes the compiler and asks nothing of the device.
_FEATURELESS_EXTENSION = "chromium_disable_uniformity_analysis"

_OF_NAME = {
    **{name: _SUBGROUPS for name in SIGNATURES if name.startswith(("subgroup", "quad"))},
    **{
        name: "packed_4x8_integer_dot_product"
        for name in SIGNATURES
        if "I8" in name or "U8" in name
    },
    "textureBarrier": _READ_WRITE_TEXTURES,
    "immediate": "immediate_address_space",
    "buffer": "buffer_view",
}
_OF_BUILTIN_VALUE = {
    "subgroup_size": (_SUBGROUPS,),
    "subgroup_invocation_id": (_SUBGROUPS,),
    "subgroup_id": (_SUBGROUPS, "subgroup_id"),
    "num_subgroups": (_SUBGROUPS, "subgroup_id"),
    "global_invocation_index": ("linear_indexing",),
    "workgroup_index": ("linear_indexing",),
}
# Each built-in function above has one of these in its name. Longer ones are found faster.
_IN_SUBGROUP_CALLS = ("subgroup", "quadSwap", "quadBroadcast")
_IN_OTHER_CALLS = ("pack4xI8", "pack4xU8", "8Packed", "textureBarrier")
_STORAGE_TEXTURES = frozenset(name for name in TEMPLATES if name.startswith("texture_storage"))
_TELLING_NAMES = _STORAGE_TEXTURES.union(_OF_NAME, ("ptr",))


class Features(NamedTuple):
    """Each with the line of its directive, or else of a declaration that needs it."""

    device: dict[str, int]
    language: dict[str, int]


def module_features(module: Module) -> Features:
    device = {
        "shader-f16" if extension == "f16" else extension.replace("_", "-"): line
        for extension, line in module.enables.items()
        if extension != _FEATURELESS_EXTENSION
    }
    language = dict(module.requires)
    for feature, node in _implied(module):
        (device if feature == _SUBGROUPS else language).setdefault(feature, module.line(node))
    return Features(device, language)


def _implied(module: Module) -> Iterator[tuple[str, tree.Named]]:
    parts = _IN_OTHER_CALLS + (() if _SUBGROUPS in module.enables else _IN_SUBGROUP_CALLS)
    parts_in_code = [part for part in parts if part in module.code]
    for name, declaration in module.declarations.items():
        node = module.nodes[name]
        if not _TELLING_NAMES.isdisjoint(declaration.names):
            yield from ((feature, node) for feature in _of_signature(module, node))
        if b"builtin" in declaration.tokens and isinstance(node, tree.Function | tree.Struct):
            fields = node.members if isinstance(node, tree.Struct) else node.parameters
            yield from ((feature, node) for feature in _of_inputs(fields))
    for name, body in module.bodies.items() if parts_in_code else ():
        node = module.nodes[name]
        if isinstance(node, tree.Function) and any(part in body for part in parts_in_code):
            parameters = [parameter.name.text for parameter in node.parameters]
            used = module.scanned(name).uses(_OF_NAME.keys() - module.names, parameters)
            yield from ((_OF_NAME[word], node) for word in sorted(used))


def _of_signature(module: Module, declaration: tree.Named) -> Iterator[str]:
    """Yields the features that a declaration needs outside a function's body."""
    for node in tree.walk(declaration):
        if isinstance(node, tree.Identifier) and node.name not in module.names:
            words = [word.name for word in node.template if isinstance(word, tree.Identifier)]
            if node.name in _OF_NAME:
                yield _OF_NAME[node.name]
            elif node.name in _STORAGE_TEXTURES and words[1:] != ["write"]:
                yield _READ_WRITE_TEXTURES
            elif (
                node.name == "ptr"
                and isinstance(declaration, tree.Function)
                and words[:1] not in (["function"], ["private"])
            ):
                yield "unrestricted_pointer_parameters"


def _of_inputs(fields: Sequence[tree.Field]) -> Iterator[str]:
    for field in fields:
        if (builtin := field.attribute("builtin")) and builtin.words:
            yield from _OF_BUILTIN_VALUE.get(builtin.words[0].text, ())
