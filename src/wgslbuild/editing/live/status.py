"""The status page's data: an index of all kernels, and each kernel's detail on demand."""

import contextlib
import json
import os
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.refs import entry_key
from wgslbuild.base.report import Report
from wgslbuild.base.text import decode
from wgslbuild.building.checks.checker import Checked
from wgslbuild.building.checks.fit import Fit, fit
from wgslbuild.building.checks.limits import excesses
from wgslbuild.building.units.shader import Shader
from wgslbuild.building.units.unit import Unit
from wgslbuild.building.workspace.build import Build
from wgslbuild.inputs.db.files import Files, join
from wgslbuild.language.wgsl.facts import EntryFacts
from wgslbuild.webgpu.device import DEFAULT_LIMITS, Device

# Against a device that offers nothing, every use of a limit shows as an excess.
_NOTHING = dict.fromkeys(DEFAULT_LIMITS, 0)
_TEMPLATES = "templates/"
_UNBUILT: dict[str, Any] = {"params": {}, "entries": [], "variants": [], "engines": {}, "fits": []}

_Fits = list[Fit | bool | None]


class Status:
    """It reads only what the build left in memory, so any thread may ask, at any later time."""

    def __init__(
        self,
        build: Build,
        report: Report,
        inputs: Mapping[str, bytes],
        last: "Status | None" = None,
    ) -> None:
        """`inputs` are the files as the build read them. Results are reused from `last`."""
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
            key = checked.shader, checked.compiles
            fits[key] = self._known_fits.get(key) or [_fits(checked, p) for p in self._profiles]
            rows[name] = self._row(checked) | {"fits": fits[key]}
        self._known_fits = fits
        # Such as a kernel that the registry names and that does not exist.
        for diagnostic in self.report.diagnostics:
            for name in filter(None, diagnostic.kernels or [diagnostic.kernel]):
                rows.setdefault(name, {**_UNBUILT, "name": name, "file": diagnostic.file})
        return {
            "project": project and (project.config.name or os.path.basename(project.root)),
            "report": self.report.to_json(),
            "strict": self.report.strict,
            "profiles": [
                {
                    "name": profile.name,
                    "features": sorted(profile.features),
                    "limits": dict(profile.limits),
                    "required": project is not None and profile in project.chosen,
                }
                for profile in self._profiles
            ],
            "kernels": list(rows.values()),
        }

    def detail(self, name: str) -> dict[str, Any] | None:
        if (checked := self._kernels.get(name)) is None:
            return None
        shader = checked.shader
        # Reflection of text that does not compile is unreliable.
        entries = shader.entry_facts() if shader and checked.compiles else ()
        return {
            "source": shader.text if shader else None,
            "templates": self._templates(checked),
            "entries": [self._entry(shader, *entry) for entry in entries if shader],
        }

    @cached_property
    def _kernels(self) -> dict[str, Checked]:
        return {checked.unit.name: checked for checked in self._products.checked}

    def _row(self, checked: Checked) -> dict[str, Any]:
        unit, entries = checked.unit, list(checked.shader.entries if checked.shader else ())
        params = unit.params or {}
        if unit.uses:
            params = {"variant": unit.uses[0].variant, "pass": unit.uses[0].pass_id, **params}
        return {
            "name": unit.name,
            "file": unit.file,
            "group": None if unit.origin == "file" else unit.group,
            "params": {name: _shown(value) for name, value in params.items()},
            "entries": entries,
            "variants": _variant_ids(unit, entries),
            "engines": checked.by_engine,
        }

    def _entry(self, shader: Shader, name: str, facts: EntryFacts) -> dict[str, Any]:
        assert shader.facts
        built = self._products.entries.get(entry_key(shader.name, name))
        return {
            **(built.manifest if built else facts | {"structs": shader.facts["structs"]}),
            "entry": name,
            "variants": _variant_ids(shader.unit, [name]),
            "uses": _uses(facts),
        }

    def _templates(self, checked: Checked) -> list[dict[str, str]]:
        """The template first, then what it includes, and any other file that has a fault."""
        project = self._project
        if project is None or checked.unit.origin == "file":
            return []
        inputs = checked.shader.inputs if checked.shader else ()
        included = (name.removeprefix(_TEMPLATES) for name in inputs if name.startswith(_TEMPLATES))
        names = [Files(project.root).display(join(project.templates, name)) for name in included]
        names += self._files_at_fault.get(checked.unit.name, ())
        templates = []
        for name in dict.fromkeys([checked.unit.file, *names]):
            with contextlib.suppress(KeyError, InputError):  # its fault may be that it is no text
                templates.append({"file": name, "text": decode(self._inputs[name], name)})
        return templates

    @cached_property
    def _files_at_fault(self) -> dict[str, list[str]]:
        files: dict[str, list[str]] = {}
        for diagnostic in self.report.diagnostics:
            for kernel in diagnostic.kernels or [diagnostic.kernel]:
                if kernel and diagnostic.file:
                    files.setdefault(kernel, []).append(diagnostic.file)
        return files


def _variant_ids(unit: Unit, entries: Iterable[str]) -> list[str]:
    return [variant.id for entry in entries for variant in unit.variants if variant.entry == entry]


def _shown(value: object) -> str:
    """Shows a parameter as text, because it can be a table, or a number that JSON cannot hold."""
    if isinstance(value, dict):
        value = value.get("name", value)
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _fits(checked: Checked, profile: Device) -> Fit | bool | None:
    """Returns `True` if it fits, `None` if that is unknown, or else all that the profile lacks."""
    shader = checked.shader
    if not (checked.compiles and shader and shader.facts):
        return None
    fits = [fit(entry, profile) for _, entry in shader.entry_facts()]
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
