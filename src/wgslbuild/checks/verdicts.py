"""From the engines' verdicts to diagnostics. The first engine judges; a second gives an opinion."""

import dataclasses
import json
import re
from collections.abc import Iterator, Mapping, Sequence

from wgslbuild.base.diagnostics import Diagnostic, Severity, suggest
from wgslbuild.base.text import line_and_column
from wgslbuild.base.webgpu import Profile
from wgslbuild.checks.module import Module
from wgslbuild.engines.protocol import Verdict
from wgslbuild.wgsl.demands import WORKGROUP_STORAGE
from wgslbuild.wgsl.entry_points import EntryPoint
from wgslbuild.wgsl.facts import Constants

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


def refuses_module(verdict: Verdict) -> bool:
    return "crash" in verdict or any(each["severity"] == "error" for each in verdict["messages"])


def diagnose(
    module: Module, verdicts: Mapping[str, Verdict | None], chosen: Sequence[Profile]
) -> list[Diagnostic]:
    (judge, verdict), *others = verdicts.items()
    if verdict is None or "unchecked" in verdict:
        return []
    found = list(_judge(module, judge, verdict, chosen))
    if not refuses_module(verdict):
        for engine, opinion in others:
            if opinion and "unchecked" not in opinion:
                found += _second_opinion(module, verdict, engine, opinion)
    return found


def _judge(
    module: Module, engine: str, verdict: Verdict, chosen: Sequence[Profile]
) -> Iterator[Diagnostic]:
    if "crash" in verdict:
        yield _crash(module, engine, verdict["crash"])
    yield from _module_messages(module, engine, verdict)
    for (entry, constants), error in zip(module.pipelines(), verdict["pipelines"], strict=False):
        if error and (found := _pipeline_error(module, entry, constants, error, chosen)):
            yield dataclasses.replace(found, entry=entry.name, engine=engine)
    if module.unreflected and not refuses_module(verdict):
        why, line, column = module.unreflected
        message = f"the kernel compiles, but its limits and bindings are unknown: {why}"
        yield module.kernel.diagnostic("warning", "reflection", message, line, column)


def _crash(module: Module, engine: str, how: str) -> Diagnostic:
    hint = "look for a very long expression or deep nesting; --timeout allows more time"
    message = f"{engine} {how} while compiling {module.kernel.name}"
    return module.kernel.diagnostic("error", "engine", message, engine=engine, hint=hint)


def _module_messages(module: Module, engine: str, verdict: Verdict) -> list[Diagnostic]:
    kernel = module.kernel
    only_entry = next(iter(module.entries)) if len(module.entries) == 1 else None
    found: list[Diagnostic] = []
    for each in verdict["messages"]:
        text, line, column = each["text"].strip(), each["line"], each["column"]
        if each["severity"] == "note" and found:
            place = kernel.place(line)
            note = f"{place.file}:{place.line}: {text}" if place.line else text
            found[-1] = dataclasses.replace(found[-1], notes=(*found[-1].notes, note))
        else:
            found.append(
                kernel.diagnostic(
                    each["severity"], "wgsl", text, line, column, entry=only_entry, engine=engine
                )
            )
    return found


def _pipeline_error(
    module: Module, entry: EntryPoint, constants: Constants, error: str, chosen: Sequence[Profile]
) -> Diagnostic | None:
    kernel = module.kernel
    summary = " ".join(error.split("\n - While")[0].replace("\n - ", " ").split())
    suffix = _with_constants(constants)
    if match := _NO_VALUE.search(error):
        return _no_value(module, entry, match[1] or match[2] or match[3], suffix)
    if match := _BAD_CONSTANT.search(error):
        return _bad_constant(module, entry, match[1], summary if match[2] == "with value" else None)
    if match := _TINT_ERROR.search(error):
        line, column = entry.line, entry.column
        if match[1]:
            line, column = _from_tint(kernel.text, int(match[1]), int(match[2]))
        return kernel.diagnostic("error", "pipeline", match[3] + suffix, line, column)
    severity: Severity = "error"
    code = "pipeline"
    if _OVER_LIMIT.search(error):
        # The Null device has only the default limits. Where reflection knows what the kernel
        # needs, the limit check reports that against the right profile.
        if module.facts and module.facts["entries"][entry.name]["requiredLimits"]:
            return None
        needed = _STORAGE_NEEDED.search(error)
        if needed and chosen and all(int(needed[1]) <= p.limits[WORKGROUP_STORAGE] for p in chosen):
            return None
        severity, code = "error" if chosen else "warning", "limit"
    elif _NULL_DEVICE.search(error):
        severity, code = "warning", "unchecked"
        summary = f"only a real device can check this pipeline: {summary}"
    return kernel.diagnostic(severity, code, summary + suffix, entry.line, entry.column)


def _from_tint(text: str, line: int, column: int) -> tuple[int, int]:
    """Tint's lines also end at form feeds and the like, and its columns count bytes."""
    rest = re.split("[\n\v\f\x85\u2028\u2029]", text, maxsplit=line - 1)[-1] if line > 1 else text
    before = rest.encode()[: column - 1].decode(errors="ignore")
    return line_and_column(text, len(text) - len(rest) + len(before))


def _with_constants(constants: Constants) -> str:
    listed = ", ".join(f"{name} = {json.dumps(value)}" for name, value in constants.items())
    return f" (with {listed})" if listed else ""


def _no_value(module: Module, entry: EntryPoint, listed: str, suffix: str) -> Diagnostic:
    keys = sorted(re.findall(r"\w+", listed))
    overrides = module.facts["overrides"] if module.facts else []
    unset = [each for each in overrides if {each["name"], str(each.get("id"))} & {*keys}]
    names = [each["name"] for each in unset] or keys
    return module.kernel.diagnostic(
        "warning",
        "override",
        f"no value for {', '.join(names)}, so '{entry.name}' has no pipeline to check{suffix}",
        unset[0]["line"] if unset else entry.line,
        hint=f"give it a default, or list it in the config: overrides = [{{ {names[0]} = ... }}]",
    )


def _bad_constant(module: Module, entry: EntryPoint, name: str, problem: str | None) -> Diagnostic:
    kernel = module.kernel
    declared = [each["name"] for each in module.facts["overrides"]] if module.facts else []
    return Diagnostic(
        "error",
        "pipeline",
        problem or f"the pipeline constant '{name}' is no override of {kernel.file}",
        *(
            kernel.locate_constants(entry.name)
            if kernel.locate_constants
            else kernel.place(entry.line)
        ),
        kernel=kernel.name,
        params=kernel.params or None,
        hint=None if problem else suggest(name, declared),
    )


def _second_opinion(
    module: Module, verdict: Verdict, engine: str, opinion: Verdict
) -> Iterator[Diagnostic]:
    if "crash" in opinion:
        yield _crash(module, engine, opinion["crash"])
    refusal = f"Dawn accepts this, but {engine} (Firefox, Deno, wgpu) does not: "
    for each in _module_messages(module, engine, opinion):
        message = refusal + each.message
        yield dataclasses.replace(each, severity="warning", code="portability", message=message)
    errors = zip(module.pipelines(), verdict["pipelines"], opinion["pipelines"], strict=False)
    for (entry, constants), judged, error in errors:
        if error and (judged is None or _OVER_LIMIT.search(judged)):
            yield module.kernel.diagnostic(
                "warning",
                "portability",
                refusal + error + _with_constants(constants),
                entry.line,
                entry.column,
                entry=entry.name,
                engine=engine,
            )
