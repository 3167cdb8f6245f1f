"""Entries that are the same kernel under two names, or two kernels under one ref id."""

from collections.abc import Iterator, Sequence

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.base.order import sorted_keys
from wgslbuild.base.refs import entry_key, ref_id
from wgslbuild.building.units.shader import Shader

_MOST_NAMED = 8

_Entry = tuple[Shader, str]


def check_duplicates(shaders: Sequence[Shader]) -> Iterator[Diagnostic]:
    """One note for each group of entries that share a semantic digest."""
    groups: dict[str, list[_Entry]] = {}
    for shader in shaders:
        for name, digest in shader.reflection.semantic_digests.items():
            if name in shader.entries:
                groups.setdefault(digest, []).append((shader, name))
    for group in groups.values():
        if len(group) < 2:
            continue
        group.sort(key=lambda member: (member[0].name, member[1]))
        first, *others = (entry_key(shader.name, name) for shader, name in group)
        named = ", ".join(others[:_MOST_NAMED])
        if len(others) > _MOST_NAMED:
            named += f" and {len(others) - _MOST_NAMED} more"
        shader, name = group[0]
        yield shader.diagnostic(
            "note",
            "duplicate",
            f"{first} is the same kernel as {named}",
            shader.entries[name].line,
            shader.entries[name].column,
            entry=name,
            hint="the code that they reach is the same, so one module could serve them all",
        )


def check_ref_ids(shaders: Sequence[Shader]) -> Iterator[Diagnostic]:
    groups: dict[str, list[_Entry]] = {}
    for shader in shaders:
        for name in shader.entries:
            groups.setdefault(ref_id(shader.name, name), []).append((shader, name))
    for shared_id, members in groups.items():
        if len(members) < 2:
            continue
        group = {entry_key(shader.name, name): (shader, name) for shader, name in members}
        first, *others = sorted_keys(list(group))
        for key in others:
            shader, name = group[key]
            yield shader.diagnostic(
                "warning",
                "ref-id",
                f"{key} and {first} have the same ref id, '{shared_id}'",
                shader.entries[name].line,
                shader.entries[name].column,
                entry=name,
                hint="an id keeps only a-z and 0-9: rename one of the two",
            )
