"""naga, through wgpu on whatever adapter the machine has. Runs in a child process."""

import re

from wgslbuild.building.engines.folding import blank, fold_overrides
from wgslbuild.building.engines.naga_reports import (
    blame_on_adapter,
    lacking_feature,
    older_syntax,
    read_report,
)
from wgslbuild.building.engines.wgpu_native import EXPERIMENTS, FEATURES, Device, best_adapter
from wgslbuild.building.engines.worker import serve_engine
from wgslbuild.language.wgsl.lexer import plain_code, short_code

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

    from wgslbuild.base.channel import Channel
    from wgslbuild.building.engines.protocol import Hello, Message, PipelineRequest, Role, Verdict

_FEATURE_OF_EXTENSION = {
    "f16": "shader-f16",
    "subgroups": "subgroup",
    "clip_distances": "clip-distances",
    "dual_source_blending": "dual-source-blending",
    "primitive_index": "primitive-index",
}
_ENABLE = re.compile(r"enable(?<!\wenable)\s[^;]*;")
# No override can have this name. wgpu finds that out after its own checks of a pipeline's
# interface, and just before the driver would compile it.
_STOP = "__stop"


def without_subgroups_directive(text: str) -> str:
    """naga knows the subgroup built-ins but refuses their directive. Offsets are kept."""
    if "subgroups" not in text:
        return text
    for directive in _ENABLE.finditer(plain_code(text)):
        if re.findall(r"\w+", directive[0])[1:] == ["subgroups"]:
            pattern = r"[^\n]+"
        else:
            pattern = r"\bsubgroups\s*,|,\s*subgroups(?=\s*;)"
        blanked = re.sub(pattern, lambda match: blank(match[0]), directive[0])
        text = text[: directive.start()] + blanked + text[directive.end() :]
    return text


class Naga:
    def __init__(self) -> None:
        self._adapter = best_adapter()
        self._name = f"{self._adapter.name} on {self._adapter.backend}"
        # Only WebGPU's features: wgpu's own would let through what Firefox refuses.
        self._webgpu = Device(self._adapter, FEATURES.values())
        self._native: Device | None = None

    def hello(self) -> "Hello":
        return {"adapter": self._name}

    def compile(self, text: str, pipelines: "list[PipelineRequest]", role: "Role") -> "Verdict":
        if lacking := self._lacking_extension(text):
            return self._verdict([], []) | {"unchecked": f"its adapter lacks {lacking}"}
        text = without_subgroups_directive(text)
        verdict = self._compile(self._webgpu, text, pipelines, on_driver=role != "quick")
        if role == "thorough":
            verdict["quick"] = self._compile(self._webgpu, text, pipelines, on_driver=False)
        elif role == "judge" and (reason := older_syntax(_errors(verdict))):
            return verdict | {"unchecked": reason, "native": True}
        elif role == "judge" and ("unchecked" in verdict or lacking_feature(_errors(verdict))):
            return self._compile_natively(text, pipelines)
        return verdict

    def _compile_natively(self, text: str, pipelines: "list[PipelineRequest]") -> "Verdict":
        """Compiles with wgpu's own features on, for a project that only wgpu runs."""
        features = self._adapter.features.difference(EXPERIMENTS.values())
        self._native = self._native or Device(self._adapter, features)
        verdict = self._compile(self._native, text, pipelines, on_driver=True)
        if "unchecked" in verdict:
            return verdict
        if feature := lacking_feature(_errors(verdict)):
            return verdict | {"unchecked": f"its adapter lacks {feature}", "native": True}
        if any(verdict["pipelines"]) and "binding_array" in short_code(text):
            return verdict | {"unchecked": "a binding array needs a layout", "native": True}
        return verdict

    def _compile(
        self, device: Device, text: str, pipelines: "list[PipelineRequest]", on_driver: bool
    ) -> "Verdict":
        module, report = device.create_module(text)
        if report:
            verdict = self._verdict([read_report(report, text)], [])
        else:
            checks = _Pipelines(device, module, text)
            verdict = self._verdict([], [checks.error(*each, on_driver) for each in pipelines])
        device.release(module)
        if (errors := _errors(verdict)) and (reason := blame_on_adapter(errors)):
            verdict["unchecked"] = reason
        return verdict

    def _verdict(self, messages: "list[Message]", errors: "list[Message | None]") -> "Verdict":
        texts = [error["text"] if error else None for error in errors]
        verdict: Verdict = {"messages": messages, "pipelines": texts, "adapter": self._name}
        if any(errors):
            verdict["places"] = [[e["line"], e["column"]] if e else None for e in errors]
        return verdict

    def _lacking_extension(self, text: str) -> str | None:
        for directive in _ENABLE.findall(short_code(text)) if "enable" in text else ():
            for extension in re.findall(r"\w+", directive)[1:]:
                feature = _FEATURE_OF_EXTENSION.get(extension)
                if feature and FEATURES[feature] not in self._adapter.features:
                    return feature
                if extension.startswith(("chromium_", "subgroup_size_control")):
                    return str(extension)
        return None


class _Pipelines:
    """Checks a module's pipelines. The driver's compiler takes twenty times as long as naga."""

    def __init__(self, device: Device, module: "Any", text: str) -> None:
        self._device, self._module, self._text = device, module, text
        self._folded_reports: dict[str, str | None] = {text: None}

    def error(self, entry: str, constants: dict[str, float], on_driver: bool) -> "Message | None":
        """Only the real pipeline can refuse: a folded module also holds other entries' code."""
        if not on_driver and self._passes_without_driver(entry, constants):
            return None
        report = self._device.pipeline_error(self._module, entry, constants)
        if report is None:
            return None
        # This is all that wgpu passes on of what naga found. The folded module has the cause.
        if re.search(r"Pipeline constant error.* is invalid", report, re.DOTALL):
            folded = fold_overrides(self._text, constants)
            cause = self._folded_report(folded) if folded else None
            if cause and re.findall(r"Entry point (\S+) at", cause)[:1] in ([], [entry]):
                report = cause
        return read_report(report, self._text, entry)

    def _passes_without_driver(self, entry: str, constants: dict[str, float]) -> bool:
        if _STOP not in (self._device.pipeline_error(self._module, entry, {_STOP: 0}) or _STOP):
            return False
        folded = fold_overrides(self._text, constants)
        return folded is not None and self._folded_report(folded) is None

    def _folded_report(self, folded: str) -> str | None:
        if folded not in self._folded_reports:
            self._folded_reports[folded] = self._device.module_error(folded)
        return self._folded_reports[folded]


def _errors(verdict: "Verdict") -> str:
    errors = [*(message["text"] for message in verdict["messages"]), *verdict["pipelines"]]
    return "\n".join(filter(None, errors))


def serve(channel: "Channel") -> None:
    serve_engine(channel, Naga)
