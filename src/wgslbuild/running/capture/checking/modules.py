"""A capture's modules and sizes, put through the checks of a build."""

import re
from collections.abc import Iterator
from dataclasses import replace

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.building.checks.checker import Checked
from wgslbuild.building.workspace import Workspace
from wgslbuild.inputs.db.query import ByValue
from wgslbuild.running.capture.checking.wording import at_call, at_launch
from wgslbuild.running.capture.steps import RecordedModule, Recording
from wgslbuild.webgpu.device import Device

_LIMIT = re.compile(r"\((max\w+)\)$")


def check_modules(
    workspace: Workspace, recording: Recording, profiles: tuple[Device, ...]
) -> tuple[dict[RecordedModule, Checked], list[Diagnostic]]:
    """Only the entries and constants that the application used are made into pipelines."""
    modules = list(recording.modules.values())
    units = [
        module.shader.unit._replace(
            devices=profiles,
            entries=tuple(module.entries),
            constants=ByValue(module.entries),
            stages=(),  # the render pipelines themselves are created
        )
        for module in modules
    ]
    checked = dict(zip(modules, workspace.findings(units), strict=True))
    diagnostics = [
        at_call(judged, module.site, f"the module '{module.shader.name}' is made here")
        for module, result in checked.items()
        for diagnostic in result.diagnostics
        if (judged := _in_context(diagnostic, module, recording, profiles))
    ]
    return checked, diagnostics


def _in_context(
    found: Diagnostic, module: RecordedModule, recording: Recording, profiles: tuple[Device, ...]
) -> Diagnostic | None:
    """A build's finding, given what the application knew when it made the module."""
    if not module.shader.declared:  # that is how libraries probe a compiler
        if found.code == "input":
            return None
        if any(error.was_caught for error in recording.errors):
            return replace(found, severity="note")
    if found.code in ("wgsl", "pipeline") and found.severity == "error" and module.ran_on_naga:
        message = f"it ran on naga, but Dawn (Chrome, Edge) refuses it: {found.message}"
        return replace(found, severity="warning", code="portability", message=message)
    if found.code == "limit":
        limit = _LIMIT.search(found.message)
        if not profiles and limit and limit[1] in recording.requested:
            hint = f"it asked for {limit[1]}; --as webgpu-default shows what it does without"
            return replace(found, severity="note", hint=hint)
        return replace(found, hint=_as_hint(found.message, profiles))
    if found.code in ("feature", "portability") and (feature := _tested(found, module, recording)):
        profile = _named_in(found.message, profiles) or "PROFILE (one that lacks it)"
        hint = f"it tested for {feature} first; capture --as {profile} shows what it does without"
        return replace(found, severity="note", hint=hint)
    if found.code == "feature":
        return replace(found, hint="test for the feature, and do without it where it is missing")
    return found


def _tested(found: Diagnostic, module: RecordedModule, recording: Recording) -> str | None:
    """The feature that the finding is about, if the application tested for it."""
    lines = module.shader.facts["featureLines"] if module.shader.facts else {}
    for feature in sorted(recording.tested):
        if found.code == "feature":
            if f"'{feature}'" in found.message:
                return feature
        elif feature in lines:
            # The built-ins of `subgroups` all start with "subgroup".
            is_named = feature.removesuffix("s") in f"{found.message} {found.excerpt}"
            if is_named or module.shader.span(lines[feature]).line == found.line:
                return feature
    return None


def _named_in(message: str, profiles: tuple[Device, ...]) -> str | None:
    return next((each.name for each in profiles if f"'{each.name}'" in message), None)


def _as_hint(message: str, profiles: tuple[Device, ...]) -> str:
    name = _named_in(message, profiles) or "webgpu-default"
    return f"use less; if the application adapts to the device's limits, capture --as {name} tells"


def check_sizes(recording: Recording, profiles: tuple[Device, ...]) -> Iterator[Diagnostic]:
    for profile in profiles:
        for limit, (amount, what, site, launch) in recording.demands.items():
            if amount > (offered := profile.limits[limit]):
                offer = f"the profile '{profile.name}' offers {offered} ({limit})"
                message = f"{what} needs {amount}; {offer}"
                fault = Diagnostic("error", "limit", message, hint=_as_hint(message, profiles))
                yield at_launch(fault, launch, recording) if launch else at_call(fault, site, "")
