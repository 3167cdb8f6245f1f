"""naga, through wgpu on whatever adapter the machine has. Runs in a child process."""

import os
import re
from typing import TYPE_CHECKING, Any

from wgslbuild.base.channel import Channel
from wgslbuild.building.engines.quick_cffi import parse_only_mentioned_typedefs
from wgslbuild.building.engines.worker import serve_engine
from wgslbuild.language.wgsl.lexer import plain_code

if TYPE_CHECKING:
    from wgslbuild.building.engines.protocol import Hello, Message, PipelineRequest, Verdict

# Only WebGPU's own: wgpu's native features would let through what Firefox refuses.
_FEATURE_OF_EXTENSION = {
    "f16": "shader-f16",
    "subgroups": "subgroup",
    "clip_distances": "clip-distances",
    "dual_source_blending": "dual-source-blending",
    "primitive_index": "primitive-index",
}
_ENABLE = re.compile(r"\benable\s[^;]*;")
_PLACE = re.compile(r"┌─ \w*:(\d+):(\d+)")
_UNDERLINE = re.compile(r"^ *│ +(\^+)", re.MULTILINE)
_BOILERPLATE = re.compile(
    r"Validation Error|Caused by:|In wgpuDevice\w+|Shader (?:'' parsing|validation) error:"
)
_OVER_ADAPTER_LIMIT = re.compile(
    r"exceeds the max_\w+ limit|Too many bindings|is greater than the maximum"
    r"|must be less or equal to|exceeds device bind group limit|exceeds the limit"
)
# What WebGPU has and this adapter may not. Other capabilities, such as FLOAT64, are not WebGPU's.
_LACKING_CAPABILITY = re.compile(
    r"Capabilities\((TEXTURE_EXTERNAL|SUBGROUP|IMMEDIATES|CUBE_ARRAY_TEXTURES|MULTISAMPLED_SHADING"
    r"|SHADER_FLOAT16_IN_FLOAT32|STORAGE_TEXTURE_16BIT_NORM_FORMATS)\)"
)
_LACKING_FORMAT = re.compile(r"access to storage textures with format \w+ is not supported")


def without_subgroups_directive(text: str) -> str:
    """naga knows the subgroup built-ins but refuses their directive. Offsets are kept."""
    if "subgroups" not in text:
        return text
    for directive in _ENABLE.finditer(plain_code(text)):
        if re.findall(r"\w+", directive[0])[1:] == ["subgroups"]:
            pattern = r"[^\n]+"
        else:
            pattern = r"\bsubgroups\s*,|,\s*subgroups(?=\s*;)"
        blanked = re.sub(pattern, lambda match: re.sub(r"[^\n]", " ", match[0]), directive[0])
        text = text[: directive.start()] + blanked + text[directive.end() :]
    return text


class Naga:
    def __init__(self) -> None:
        # People set this for Dawn, and wgpu has no such backend.
        if os.environ.get("WGPU_BACKEND_TYPE", "").strip() == "Null":
            del os.environ["WGPU_BACKEND_TYPE"]
        parse_only_mentioned_typedefs()
        import wgpu

        self._error: type[Exception] = wgpu.GPUError
        try:
            adapter = wgpu.gpu.request_adapter_sync(power_preference="high-performance")
        except RuntimeError:
            adapter = None
        if adapter is None:
            raise RuntimeError("no adapter")
        self._adapter = f"{adapter.info['device']} on {adapter.info['backend_type']}"
        self._features = {*_FEATURE_OF_EXTENSION.values(), "immediates"} & set(adapter.features)
        self._device = adapter.request_device_sync(
            required_features=sorted(self._features), required_limits=adapter.limits
        )

    def hello(self) -> "Hello":
        return {"adapter": self._adapter}

    def compile(self, text: str, pipelines: "list[PipelineRequest]") -> "Verdict":
        verdict: Verdict = {"messages": [], "pipelines": [], "adapter": self._adapter}
        if lacking := self._lacking_feature(text):
            return {**verdict, "unchecked": f"its adapter lacks {lacking}"}
        try:
            module = self._device.create_shader_module(code=without_subgroups_directive(text))
        except self._error as error:
            verdict["messages"] = [_message(_report(error))]
        else:
            verdict["pipelines"] = [
                self._compile_pipeline(module, *pipeline) for pipeline in pipelines
            ]
        errors = [*(message["text"] for message in verdict["messages"]), *verdict["pipelines"]]
        if reason := _blame_on_adapter("\n".join(filter(None, errors))):
            verdict["unchecked"] = reason
        return verdict

    def _compile_pipeline(self, module: Any, entry: str, constants: dict[str, float]) -> str | None:
        stage = {"module": module, "entry_point": entry, "constants": constants}
        try:
            self._device.create_compute_pipeline(layout="auto", compute=stage)
        except self._error as error:
            return _message(_report(error))["text"]
        return None

    def _lacking_feature(self, text: str) -> str | None:
        for directive in _ENABLE.findall(plain_code(text)):
            for extension in re.findall(r"\w+", directive)[1:]:
                feature = _FEATURE_OF_EXTENSION.get(extension)
                if feature and feature not in self._features:
                    return feature
                if extension.startswith(("chromium_", "subgroup_size_control")):
                    return str(extension)
        return None


def _blame_on_adapter(errors: str) -> str | None:
    """If these errors are specific to this adapter, the reason why."""
    if capability := _LACKING_CAPABILITY.search(errors):
        return f"its adapter lacks {capability[1].lower()}"
    if _LACKING_FORMAT.search(errors):
        return "its adapter lacks a storage texture format"
    if _OVER_ADAPTER_LIMIT.search(errors):
        return "the kernel is over its adapter's limits"
    return None


def _report(error: Exception) -> str:
    return str(getattr(error, "message", error))


def _message(report: str) -> "Message":
    """The text of an error report, without its source excerpt."""
    lines = (_BOILERPLATE.sub("", line).strip() for line in report.split("\n"))
    prose = (
        line.removeprefix("= ") for line in lines if line and not re.match(r"[\d ]*[│┌·]", line)
    )
    place, underline = _PLACE.search(report), _UNDERLINE.search(report)
    return {
        "severity": "error",
        "text": ": ".join(dict.fromkeys(prose)),
        "line": int(place[1]) if place else None,
        "column": int(place[2]) if place else None,
        "length": len(underline[1]) if underline else 0,
    }


def serve(channel: Channel) -> None:
    serve_engine(channel, Naga)
