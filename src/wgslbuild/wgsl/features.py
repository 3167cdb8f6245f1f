"""The device features and language features that a module needs in order to compile.

Directives name some. Others follow from what the code uses: `requires` is optional, and naga takes
subgroup calls with no `enable`. Code that no entry point reaches counts, since it is compiled too.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from wgslbuild.wgsl import tree
from wgslbuild.wgsl.bodies import scan_body
from wgslbuild.wgsl.module import Module
from wgslbuild.wgsl.overloads import SIGNATURES

_SUBGROUPS = "subgroups"
_READ_WRITE_TEXTURES = "readonly_and_readwrite_storage_textures"
# It tunes the compiler and asks nothing of the device.
_FEATURELESS_EXTENSION = "chromium_disable_uniformity_analysis"

_OF_NAME = {
    **{name: _SUBGROUPS for name in SIGNATURES if name.startswith(("subgroup", "quad"))},
    **{
        name: "packed_4x8_integer_dot_product" for name in SIGNATURES if re.search("4x?[IU]8", name)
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
# Each built-in function and value above has one of these in its name.
_IN_SUBGROUP_CALLS = ("subgroup", "quad")
_IN_OTHER_CALLS = ("I8", "U8", "textureBarrier")
_IN_NEWER_VALUES = ("subgroup_id", "num_subgroups", "global_invocation_index", "workgroup_index")
_TELLING_NAMES = frozenset((*_OF_NAME, "ptr"))


class Features(NamedTuple):
    """Each with the line of its directive, or else of the first declaration that needs it."""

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
    code = module.code
    parts = _IN_OTHER_CALLS + (() if _SUBGROUPS in module.enables else _IN_SUBGROUP_CALLS)
    calls = [part for part in parts if part in code]
    textures = "texture_storage" in code
    mentioned = (declaration.names for declaration in module.declarations.values())
    if not (calls or textures or any(map(code.__contains__, _IN_NEWER_VALUES))) and all(
        map(_TELLING_NAMES.isdisjoint, mentioned)
    ):
        return
    for name, declaration in module.declarations.items():
        node = module.nodes[name]
        if textures or not _TELLING_NAMES.isdisjoint(declaration.names):
            yield from ((feature, node) for feature in _of_signature(module, node))
        if isinstance(node, tree.Function):
            if calls and any(part in module.bodies[name] for part in calls):
                builtins = _OF_NAME.keys() - module.names
                parameters = [parameter.name.text for parameter in node.parameters]
                used = scan_body(module.bodies[name]).uses(builtins, parameters)
                yield from ((_OF_NAME[word], node) for word in sorted(used))
            if declaration.stage:
                yield from ((feature, node) for feature in _of_inputs(node.parameters))
        elif isinstance(node, tree.Struct):
            yield from ((feature, node) for feature in _of_inputs(node.members))


def _of_signature(module: Module, declaration: tree.Named) -> Iterator[str]:
    """From all of a declaration but a function's body."""
    for node in tree.walk(declaration):
        if isinstance(node, tree.Identifier) and node.name not in module.names:
            words = [word.name for word in node.template if isinstance(word, tree.Identifier)]
            if node.name in _OF_NAME:
                yield _OF_NAME[node.name]
            elif node.name.startswith("texture_storage") and words[1:] != ["write"]:
                yield _READ_WRITE_TEXTURES
            elif (
                node.name == "ptr"
                and isinstance(declaration, tree.Function)
                and words[:1] not in (["function"], ["private"])
            ):
                yield "unrestricted_pointer_parameters"


def _of_inputs(fields: Sequence[tree.Field]) -> Iterator[str]:
    for field in fields:
        if field.attributes and (builtin := field.attribute("builtin")) and builtin.words:
            yield from _OF_BUILTIN_VALUE.get(builtin.words[0].text, ())
