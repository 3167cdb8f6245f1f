"""Turning engines' verdicts into diagnostics. The first engine decides; a second only advises."""

import dataclasses
import json
import re
from collections.abc import Iterator, Mapping

from wgslbuild.base.diagnostics import Diagnostic, Severity, suggest
from wgslbuild.base.spans import Span
from wgslbuild.base.text import line_and_column
from wgslbuild.building.engines.protocol import Verdict
from wgslbuild.building.units.settings import setting_at
from wgslbuild.building.units.shader import Shader
from wgslbuild.building.units.sources import FileSource
from wgslbuild.inputs.project.project import load_registry
from wgslbuild.language.wgsl.demands import WORKGROUP_STORAGE
from wgslbuild.language.wgsl.entry_points import EntryPoint
from wgslbuild.language.wgsl.facts import Constants

_NO_VALUE = re.compile(
    r"uninitialized pipeline overridable constants, their identifiers:\[(.*)\]"
    r"|Missing value for pipeline-overridable constant with identifier string: '(.*)'"
    r"|Initializer not provided for override.*\n.*\boverride\s+(\w+)"
)
_OVER_LIMIT = re.compile(
    r"infringes limits|exceeds the max\w* (?:per-stage limit|allowed)|larger than the maximum"
)
_STORAGE_NEEDED = re.compile(r"workgroup storage \((\d+) bytes\)")
_NULL_DEVICE = re.compile(
    r"device maxSubgroupSize|[Ss]ubgroup matrix .*not supported by the device"
)
_BAD_CONSTANT = re.compile(r'Pipeline overridable constant "+([^"]*)"+ (not found|with value)')
_TINT_ERROR = re.compile(r"^(?::(\d+):(\d+) )?error: (.*)", re.MULTILINE)
_PREPROCESSORS = ("ggml", "vello", "gpp")
_CRASH_HINT = (
    "look for a very long expression, deep nesting or a huge array; --timeout gives more time"
)
_NO_DEFINES = "it was built with no defines: if its host sets some, list them under 'variants'"


def is_answer(verdict: Verdict) -> bool:
    return "unchecked" not in verdict and "crash" not in verdict


def refuses_module(verdict: Verdict) -> bool:
    return "crash" in verdict or any(m["severity"] == "error" for m in verdict["messages"])


def diagnose(shader: Shader, verdicts: Mapping[str, Verdict | None]) -> list[Diagnostic]:
    (judge, verdict), *others = verdicts.items()
    if verdict is None:
        return []
    if "unchecked" in verdict:
        return [_not_checked(shader, judge, verdict)] if "native" in verdict else []
    diagnostics = list(_judge(shader, judge, verdict))
    if not refuses_module(verdict):
        for engine, opinion in others:
            if opinion and "unchecked" not in opinion:
                diagnostics += _second_opinion(shader, verdict, engine, opinion)
    return diagnostics


def _judge(shader: Shader, engine: str, verdict: Verdict) -> Iterator[Diagnostic]:
    if "crash" in verdict:
        yield _crash(shader, engine, verdict["crash"])
    for diagnostic in _module_messages(shader, engine, verdict):
        yield _with_dialect_hint(shader, diagnostic)
    for entry, constants, error in _pipeline_errors(shader, verdict).values():
        if fault := _pipeline_error(shader, entry, constants, error):
            yield dataclasses.replace(fault, entry=entry.name, engine=engine)
    if shader.unreflected and not refuses_module(verdict):
        why, line, column = shader.unreflected
        message = f"the kernel compiles, but its limits and bindings are unknown: {why}"
        yield shader.diagnostic("warning", "reflection", message, line, column)


def _pipeline_errors(
    shader: Shader, verdict: Verdict
) -> dict[int, tuple[EntryPoint, Constants, str]]:
    """Returns the errors by the pipeline's index.

    If the engine names a better place, the entry is moved there.
    """
    errors = {}
    pipelines = zip(shader.pipelines(), verdict["pipelines"], strict=False)
    for index, ((entry, constants), error) in enumerate(pipelines):
        if error:
            line, column = (verdict.get("places") and verdict["places"][index]) or (None, None)
            placed = entry._replace(line=line, column=column) if line and column else entry
            errors[index] = placed, constants, error
    return errors


def _not_checked(shader: Shader, engine: str, verdict: Verdict) -> Diagnostic:
    why = verdict.get("unchecked") or f"it {verdict['crash']}"
    places = [(message["line"], message["column"]) for message in verdict["messages"]]
    places += ((entry.line, entry.column) for entry in shader.entries.values())
    line, column = places[0] if places else (1, 1)
    message = f"{engine} could not check {shader.name}: {why}"
    hint = _CRASH_HINT if "crash" in verdict else None
    return shader.diagnostic(
        "warning", "unchecked", message, line, column, engine=engine, hint=hint
    )


def _with_dialect_hint(shader: Shader, diagnostic: Diagnostic) -> Diagnostic:
    source = shader.unit.source
    if not (isinstance(source, FileSource) and diagnostic.severity == "error"):
        return diagnostic
    hint = None
    if source.dialect == "wgsl" and diagnostic.excerpt:
        from wgslbuild.language.dialects.detect import hint_for_plain_wgsl

        hint = hint_for_plain_wgsl(diagnostic.excerpt, shader.text)
    elif source.dialect in _PREPROCESSORS and (diagnostic.excerpt or "").lstrip()[:1] == "#":
        hint = f"{source.dialect} does not take this for a directive: check its name and its indent"
    elif source.dialect in _PREPROCESSORS and not source.params and not shader.unit.written:
        hint = _NO_DEFINES
    return dataclasses.replace(diagnostic, hint=hint)


def _crash(shader: Shader, engine: str, how: str) -> Diagnostic:
    message = f"{engine} {how} while compiling {shader.name}"
    return shader.diagnostic("error", "engine", message, engine=engine, hint=_CRASH_HINT)


def _module_messages(shader: Shader, engine: str, verdict: Verdict) -> list[Diagnostic]:
    only_entry = next(iter(shader.entries)) if len(shader.entries) == 1 else None
    diagnostics: list[Diagnostic] = []
    for message in verdict["messages"]:
        text, place = (
            message["text"].strip(),
            (message["line"], message["column"], message.get("length")),
        )
        if message["severity"] == "note" and diagnostics:
            diagnostics[-1] = diagnostics[-1].with_related(text, shader.span(*place))
        else:
            diagnostics.append(
                shader.diagnostic(
                    message["severity"], "wgsl", text, *place, entry=only_entry, engine=engine
                )
            )
    return diagnostics


def _pipeline_error(
    shader: Shader, entry: EntryPoint, constants: Constants, error: str
) -> Diagnostic | None:
    summary = " ".join(error.split("\n - While")[0].replace("\n - ", " ").split())
    suffix = _with_constants(constants)
    if match := _NO_VALUE.search(error):
        return _no_value(shader, entry, match[1] or match[2] or match[3], suffix)
    if match := _BAD_CONSTANT.search(error):
        return _bad_constant(shader, entry, match[1], summary if match[2] == "with value" else None)
    if match := _TINT_ERROR.search(error):
        line, column = entry.line, entry.column
        if match[1]:
            line, column = _from_tint(shader.text, int(match[1]), int(match[2]))
        return shader.diagnostic("error", "pipeline", match[3] + suffix, line, column)
    severity: Severity = "error"
    code = "pipeline"
    if _OVER_LIMIT.search(error):
        # The Null device has only the default limits. Where reflection knows what the kernel
        # needs, the limit check reports that against the right profile.
        if shader.facts and shader.facts["entries"][entry.name]["requiredLimits"]:
            return None
        chosen = shader.unit.devices
        needed = _STORAGE_NEEDED.search(error)
        if needed and chosen and all(int(needed[1]) <= p.limits[WORKGROUP_STORAGE] for p in chosen):
            return None
        severity, code = "error" if chosen else "warning", "limit"
    elif _NULL_DEVICE.search(error):
        severity, code = "warning", "unchecked"
        summary = f"only a real device can check this pipeline: {summary}"
    return shader.diagnostic(severity, code, summary + suffix, entry.line, entry.column)


def _from_tint(text: str, line: int, column: int) -> tuple[int, int]:
    """Converts Tint's place: its lines also end at form feeds, and its columns count bytes."""
    rest = re.split("[\n\v\f\x85\u2028\u2029]", text, maxsplit=line - 1)[-1] if line > 1 else text
    before = rest.encode()[: column - 1].decode(errors="ignore")
    return line_and_column(text, len(text) - len(rest) + len(before))


def _with_constants(constants: Constants) -> str:
    listed = ", ".join(f"{name} = {json.dumps(value)}" for name, value in constants.items())
    return f" (with {listed})" if listed else ""


def _no_value(shader: Shader, entry: EntryPoint, listed: str, suffix: str) -> Diagnostic:
    keys = sorted(re.findall(r"\w+", listed))
    overrides = shader.facts["overrides"] if shader.facts else []
    unset = [item for item in overrides if {item["name"], str(item.get("id"))} & {*keys}]
    names = [override["name"] for override in unset] or keys
    return shader.diagnostic(
        "warning",
        "override",
        f"no value for {', '.join(names)}, so '{entry.name}' has no pipeline to check{suffix}",
        unset[0]["line"] if unset else entry.line,
        hint=f"give it a default, or list it in the config: overrides = [{{ {names[0]} = ... }}]",
    )


def _bad_constant(shader: Shader, entry: EntryPoint, name: str, problem: str | None) -> Diagnostic:
    declared = [override["name"] for override in shader.facts["overrides"]] if shader.facts else []
    return Diagnostic.at(
        _where_constants_are_listed(shader, entry),
        "error",
        "pipeline",
        problem or f"the pipeline constant '{name}' is no override of {shader.unit.file}",
        kernel=shader.name,
        params=shader.unit.params,
        hint=None if problem else suggest(name, declared),
    )


def _where_constants_are_listed(shader: Shader, entry: EntryPoint) -> Span:
    unit = shader.unit
    for variant in unit.variants:
        if unit.registry and variant.entry == entry.name and variant.constants:
            registry = load_registry(shader.db, unit.registry)
            return Span(registry.file, *registry.place((*variant.path, "wgslOverrides")))
    if unit.written:
        at = setting_at(shader.db, unit.written, "overrides")
        return Span(at.faults.document.file, at.line)
    return shader.span(entry.line)


def _second_opinion(
    shader: Shader, verdict: Verdict, engine: str, opinion: Verdict
) -> Iterator[Diagnostic]:
    if "crash" in opinion:
        yield _not_checked(shader, engine, opinion)
    refusal = f"Dawn accepts this, but {engine} (Firefox, Deno, wgpu) does not: "
    for fault in _module_messages(shader, engine, opinion):
        message = refusal + fault.message
        yield dataclasses.replace(fault, severity="warning", code="portability", message=message)
    for index, (entry, constants, error) in _pipeline_errors(shader, opinion).items():
        judged = verdict["pipelines"][index]
        if judged is None or _OVER_LIMIT.search(judged):
            yield shader.diagnostic(
                "warning",
                "portability",
                refusal + error + _with_constants(constants),
                entry.line,
                entry.column,
                entry=entry.name,
                engine=engine,
            )
