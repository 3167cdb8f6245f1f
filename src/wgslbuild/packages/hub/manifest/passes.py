"""Reading a variant's passes and repeat groups."""

import re
from collections.abc import Collection
from typing import NamedTuple

from wgslbuild.base.cursor import IDENTIFIER, STABLE_ID
from wgslbuild.packages.hub.manifest.bindings import BindingReader, Intermediates
from wgslbuild.packages.hub.manifest.cursor import FORBIDDEN_KEYS, Cursor, report_repeats
from wgslbuild.packages.hub.manifest.model import (
    TEMPLATE_SUFFIXES,
    Derives,
    Formula,
    Pass,
    PassBinding,
    Repeat,
)

_PASS_KEYS = (
    *("id", "name", "shader", "derive", "bindings", "dispatch"),
    *("viewAlias", "submitAfter", "profile", "subgroupCollectivesWidth"),
)
_DISPATCH_FORMS = {
    "workgroups": ("workgroups",),
    "threads": ("threads", "workgroupSize"),
    "workgroupSize": ("threads", "workgroupSize"),
}
_COLLECTIVE_WIDTHS = ("portable", 4, 8, 16, 32, 64, 128)
PATH_RULE = "'/'-separated names of ASCII letters, digits, '.', '_' and '-', with no '..'"


def is_package_path(path: str) -> bool:
    """Whether the Hub's loader accepts this as the name of a package's file."""
    return ".." not in path and all(
        re.fullmatch(r"[A-Za-z0-9._-]+", part) and part != "." and part not in FORBIDDEN_KEYS
        for part in path.split("/")
    )


def read_derives(at: Cursor, reserved: Collection[str]) -> Derives:
    if at["$use"]:
        at["$use"].fault("was not expanded", "only a package's source may share; build it")
        return {}
    entries = at.entries(IDENTIFIER)
    for name, entry in entries.items():
        if name in reserved:
            entry.fault("has the name of a built-in or a type variable", "rename it")
    return {name: Formula(entry.value, entry.path) for name, entry in entries.items()}


class StepReader(NamedTuple):
    bindings: BindingReader
    intermediates: Intermediates
    reserved: Collection[str]

    def read(self, at: Cursor, indices: tuple[str, ...] = ()) -> tuple[Pass | Repeat, ...]:
        """`indices` are those of the enclosing repeat groups."""
        items = at.items()
        steps = tuple(
            self._repeat(item, position, indices) if item["repeat"] else self._pass(item, position)
            for position, item in enumerate(items)
        )
        # Groups may share an id. The planner checks that their passes' full ids differ.
        pairs = zip(steps, items, strict=True)
        report_repeats(((step.id, item) for step, item in pairs if type(step) is Pass), "pass id")
        return steps

    def _repeat(self, at: Cursor, position: int, indices: tuple[str, ...]) -> Repeat:
        at.is_object(required=["passes"])
        at["repeat"].is_object(required=("count", "index"))
        index = at["repeat"]["index"].name(IDENTIFIER) or ""
        if index and index in ("index", "count", *indices):
            at["repeat"]["index"].fault("cannot be 'index', 'count' or an enclosing group's index")
        return Repeat(
            at["id"].name(STABLE_ID) or f"repeat_{position}",
            at["repeat"]["count"].formula(),
            index,
            self.read(at["passes"], (*indices, index)),
        )

    def _pass(self, at: Cursor, position: int) -> Pass:
        at.is_object(_PASS_KEYS, required=("shader", "bindings", "dispatch"))
        shader = at["shader"].text()
        if shader is not None and at["shader"].check(is_package_path(shader), PATH_RULE):
            at["shader"].check(shader.endswith(TEMPLATE_SUFFIXES), "a .wgsl or .wgsl.jinja file")
        width = at["subgroupCollectivesWidth"]
        width.check(width.value in _COLLECTIVE_WIDTHS, "'portable' or a power of two from 4 to 128")
        bindings = self.bindings.read(at["bindings"], self.intermediates)
        for pair in at["viewAlias"].items():
            _check_alias(pair, bindings)
        return Pass(
            at["id"].name() or f"pass_{position}",
            at["name"].text(),
            shader or "",
            read_derives(at["derive"], self.reserved),
            bindings,
            _dispatch(at["dispatch"]),
            at["submitAfter"].boolean(),
            {name: entry.formula() for name, entry in at["profile"].entries().items()},
            at.path,
        )


def _dispatch(at: Cursor) -> dict[str, Formula]:
    form = next((keys for key, keys in _DISPATCH_FORMS.items() if at[key]), None)
    at.is_object(form or ("x", "y", "z"), required=form or ["x"])
    sizes = {} if form else dict.fromkeys("xyz", Formula(1, at.path))
    for key in form or "xyz":
        if at[key]:
            sizes[key] = Formula(at[key].value, at[key].path)
            if type(at[key].value) is not str:
                at[key].whole()
    return sizes


def _check_alias(at: Cursor, bindings: tuple[PassBinding, ...]) -> None:
    """Each port has its own buffer here, so an alias never causes a pass to be skipped."""
    at.is_object(required=("input", "output"))
    for side, buffer in (("input", "read-only-storage"), ("output", "storage")):
        at[side].choice([b.name for b in bindings if b.buffer == buffer], f"a {buffer} binding")
