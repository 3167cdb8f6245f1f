"""Whether a compiled shader agrees with the pass that runs it."""

import math
from collections.abc import Iterator
from typing import Any, NotRequired, TypedDict

from wgslbuild.base.diagnostics import Diagnostic, Severity
from wgslbuild.units.kernel import Kernel
from wgslbuild.wgsl.facts import Binding, EntryFacts, ModuleFacts

ENTRY = "main"
_DECLARE = "write {{ env.wgsl.resourceDeclarations }} in place of declarations of your own"


class Slot(TypedDict):
    """What a pass binds at one `@binding`."""

    name: str
    buffer: str
    bytes: int
    case: NotRequired[str]
    """The case that `bytes` is from, if not the use's own."""
    fields: list[list[str]]


class Use(TypedDict):
    """A pass that runs a shader, with a case and a device that lead to it."""

    variant: str
    passId: str
    template: str
    caseAt: list[Any]
    case: str
    target: str
    threads: int | None
    slots: list[Slot]


_Problem = tuple[Severity, str, str, str | None]


def check_conformance(kernel: Kernel, facts: ModuleFacts, uses: list[Use]) -> list[Diagnostic]:
    entry = facts["entries"].get(ENTRY)
    if entry is None or entry["stage"] != "compute":
        message = f"the shader has no @compute function '{ENTRY}', which is what a pass runs"
        return [kernel.diagnostic("error", "pipeline", message)]
    found = []
    for use in uses:
        problems = [(entry["line"], each) for each in _dispatch_problems(entry, use)]
        problems += _unsupplied(entry)
        for binding in entry["bindings"]:
            problems += ((binding["line"], each) for each in _problems(binding, facts, use))
        found += [
            kernel.diagnostic(severity, code, message, line, entry=ENTRY, hint=hint)
            for line, (severity, code, message, hint) in problems
        ]
    return list(dict.fromkeys(found))


def _unsupplied(entry: EntryFacts) -> Iterator[tuple[int, _Problem]]:
    """What the shader needs from its host and the Hub's loader never passes, by line."""
    if "immediateBytes" in entry:
        message = "the shader uses a var<immediate>, and the Hub's loader passes no immediate data"
        yield entry["line"], ("error", "pipeline", message, "use a uniform")
    for override in entry["overrides"]:
        if override["required"]:
            message = f"'{override['name']}' has no default, and the Hub's loader sets no overrides"
            yield override["line"], ("error", "pipeline", message, "give it a default")


def _dispatch_problems(entry: EntryFacts, use: Use) -> Iterator[_Problem]:
    sizes = entry["workgroupSize"] or [None]
    threads = math.prod(size or 0 for size in sizes)
    if use["threads"] and threads and threads != use["threads"]:
        message = (
            f"a workgroup has {threads} invocations, and the pass '{use['passId']}'"
            f" divides its threads by {use['threads']}"
        )
        yield "error", "workgroup-size", message, "use one expression for both"


def _problems(binding: Binding, facts: ModuleFacts, use: Use) -> Iterator[_Problem]:
    name, group, number = binding["name"], binding["group"], binding["binding"]
    if group is None or number is None:
        return
    the_pass = f"the pass '{use['passId']}'"
    if group != 0 or number >= len(use["slots"]):
        message = (
            f"'{name}' is at @group({group}) @binding({number}), where {the_pass} binds nothing"
        )
        yield "error", "binding-missing", message, _DECLARE
        return
    slot, least = use["slots"][number], binding.get("minSize") or 0
    if binding["type"] != slot["buffer"]:
        message = f"'{name}' is {binding['type']}, and {the_pass} binds {slot['buffer']} there"
        yield "error", "binding-type", message, _DECLARE
        return
    if name != slot["name"] and any(name == other["name"] for other in use["slots"]):
        message = f"'{name}' is at @binding({number}), where {the_pass} binds '{slot['name']}'"
        yield "warning", "binding-name", message, _DECLARE
    if least > slot["bytes"]:
        case = slot.get("case", use["case"])
        message = f"'{name}' needs {least} bytes, and has {slot['bytes']} in the case '{case}'"
        if slot["buffer"] == "uniform":
            yield "error", "uniform-size", message, _DECLARE
        else:
            yield "error", "binding-size", message, "rule such small tensors out in 'when'"
    elif (struct := facts["structs"].get(binding["wgslType"])) and slot["fields"]:
        offered = {field: (4 * index, kind) for index, (field, kind) in enumerate(slot["fields"])}
        for member in struct["members"]:
            expected = offered.get(member["name"])
            if expected and expected != (member["offset"], member["type"]):
                message = (
                    f"'{name}.{member['name']}' is {member['type']} at byte {member['offset']},"
                    f" and {the_pass} writes {expected[1]} at byte {expected[0]}"
                )
                yield "error", "uniform-field", message, _DECLARE
