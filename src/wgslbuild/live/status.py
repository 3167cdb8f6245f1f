"""The status page's data: an index of all kernels, and each kernel's detail on demand."""

import json
import os
import re
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from wgslbuild.base.report import Report
from wgslbuild.base.text import decode
from wgslbuild.base.webgpu import DEFAULT_LIMITS, Profile
from wgslbuild.checks.fit import Fit, fit
from wgslbuild.checks.limits import excesses
from wgslbuild.checks.module import Module
from wgslbuild.db.files import Files, Seen, join
from wgslbuild.outputs.refs import entry_key
from wgslbuild.project.registry import Variant
from wgslbuild.units.kernel import Kernel
from wgslbuild.wgsl.facts import EntryFacts
from wgslbuild.workspace.kernel_checks import Checked
from wgslbuild.workspace.session import Build

# Against a device that offers nothing, every use of a limit shows as an excess.
_NOTHING = dict.fromkeys(DEFAULT_LIMITS, 0)
_TEMPLATES = "templates/"
_SHADER_NAME = re.compile(r"([^/]*)/(.*)/(.*)@\w+")
"""A package's shader is named by its package, variant and pass."""
_UNBUILT: dict[str, Any] = {"params": {}, "entries": [], "variants": [], "engines": {}, "fits": []}

_Fits = list[Fit | bool | None]


class Status:
    """It reads only what the build left in memory, so any thread may ask, at any later time."""

    def __init__(
        self, build: Build, report: Report, inputs: Mapping[str, Seen], last: "Status | None" = None
    ) -> None:
        """`inputs` are the files as the build read them. `last` lends what it has worked out."""
        self.report = report
        self._project = build.project
        self._products = build.products
        self._inputs = inputs
        self._profiles = list(build.project.profiles.values()) if build.project else []
        is_alike = last is not None and last._profiles == self._profiles
        self._known_fits: Mapping[object, _Fits] = last._known_fits if last and is_alike else {}

    def index(self) -> dict[str, Any]:
        project = self._project
        fits: dict[object, _Fits] = {}
        rows = {}
        for name, checked in self._kernels.items():
            module = checked.module
            key = module.key, module.kernel.wanted, checked.compiles
            fits[key] = self._known_fits.get(key) or [_fits(checked, p) for p in self._profiles]
            rows[name] = self._row(checked) | {"fits": fits[key]}
        self._known_fits = fits
        # A variant that could not be rendered, or a file that could not be read.
        for found in self.report.diagnostics:
            for name in filter(None, found.kernels or [found.kernel]):
                rows.setdefault(name, {**_UNBUILT, "name": name, "file": found.file})
        return {
            "project": project and (project.config.name or os.path.basename(project.root)),
            "report": self.report.to_json(),
            "strict": self.report.strict,
            "profiles": [
                {
                    "name": each.name,
                    "features": sorted(each.features),
                    "limits": dict(each.limits),
                    "required": project is not None and each in project.chosen,
                }
                for each in self._profiles
            ],
            "kernels": list(rows.values()),
        }

    def detail(self, name: str) -> dict[str, Any] | None:
        if (checked := self._kernels.get(name)) is None:
            return None
        module = checked.module
        # Text that does not compile may reflect as anything.
        entries = module.entries if checked.compiles and module.facts else ()
        return {
            "source": module.kernel.text,
            "templates": self._templates(module.kernel),
            "entries": [self._entry(module, entry) for entry in entries],
        }

    @cached_property
    def _kernels(self) -> dict[str, Checked]:
        checked = (*self._products.kernels, *self._products.shaders)
        return {each.module.kernel.name: each for each in checked}

    @cached_property
    def _variants(self) -> dict[str, list[Variant]]:
        by_key: dict[str, list[Variant]] = {}
        for variant in self._products.registry.variants if self._products.registry else ():
            by_key.setdefault(variant.key, []).append(variant)
        return by_key

    def _variant_ids(self, kernel: Kernel, entries: Iterable[str]) -> list[str]:
        keys = (entry_key(kernel.name, entry) for entry in entries)
        return [variant.id for key in keys for variant in self._variants.get(key, ())]

    def _row(self, checked: Checked) -> dict[str, Any]:
        module, kernel = checked.module, checked.module.kernel
        group, params = kernel.group if kernel.locate else None, kernel.params or {}
        if shader := kernel.locate and not kernel.group and _SHADER_NAME.fullmatch(kernel.name):
            group, params = shader[1], {"variant": shader[2], "pass": shader[3], **params}
        return {
            "name": kernel.name,
            "file": kernel.file,
            "group": group,
            "params": {name: _shown(value) for name, value in params.items()},
            "entries": list(module.entries),
            "variants": self._variant_ids(kernel, module.entries),
            "engines": checked.by_engine,
        }

    def _entry(self, module: Module, name: str) -> dict[str, Any]:
        assert module.facts
        facts = module.facts["entries"][name]
        built = self._products.entries.get(entry_key(module.kernel.name, name))
        return {
            **(built.manifest if built else facts | {"structs": module.facts["structs"]}),
            "entry": name,
            "variants": self._variant_ids(module.kernel, [name]),
            "uses": _uses(facts),
        }

    def _templates(self, kernel: Kernel) -> list[dict[str, str]]:
        """The template first, then what it includes."""
        project = self._project
        if not (project and kernel.locate):
            return []
        included = (name for name in kernel.inputs if name.startswith(_TEMPLATES))
        paths = [join(project.templates, name.removeprefix(_TEMPLATES)) for name in included]
        display = Files(project.root).display
        return [
            {"file": display(path), "text": decode(seen.data, path)}
            for path in dict.fromkeys([project.path(kernel.file), *paths])
            if (seen := self._inputs.get(path)) and seen.data is not None
        ]


def _shown(value: object) -> str:
    """As text, because a parameter can be a table, or a number that JSON has no word for."""
    if isinstance(value, dict):
        value = value.get("name", value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _fits(checked: Checked, profile: Profile) -> Fit | bool | None:
    """`True`, `None` if that is unknown, or all that the profile lacks."""
    module = checked.module
    if not (checked.compiles and module.facts):
        return None
    fits = [fit(module.facts["entries"][name], profile) for name in module.entries]
    limits = dict(sorted(excess for entry in fits for excess in entry["limits"].items()))
    features = sorted({name for entry in fits for name in entry["features"]})
    if limits or features:
        return {"fits": False, "limits": limits, "features": features}
    return all(entry["fits"] for entry in fits) or None


def _uses(entry: EntryFacts) -> dict[str, dict[str, Any]]:
    """The most that the entry takes of each limit, under any listed set of constants."""
    uses: dict[str, dict[str, Any]] = {}
    for (limit, amount, _, exact), _, _ in excesses(entry, _NOTHING):
        use = uses.setdefault(limit, {"amount": 0, "exact": True})
        use.update(amount=max(amount, use["amount"]), exact=exact and use["exact"])
    return uses
