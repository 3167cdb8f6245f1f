"""Whether a package's shader agrees with the pass that runs it."""

import math
from collections.abc import Iterator

from wgslbuild.base.diagnostics import Diagnostic, Severity
from wgslbuild.building.units.shader import Shader
from wgslbuild.language.wgsl.facts import Binding, EntryFacts, ModuleFacts
from wgslbuild.packages.uses import ENTRY, CaseName, ShaderUse

_DECLARE = "write {{ env.wgsl.resourceDeclarations }} in place of declarations of your own"

_Problem = tuple[Severity, str, str, str | None]


def check_conformance(shader: Shader) -> list[Diagnostic]:
    facts = shader.facts
    if not (shader.unit.uses and facts):
        return []
    entry = facts["entries"].get(ENTRY)
    if entry is None or entry["stage"] != "compute":
        message = f"the shader has no @compute function '{ENTRY}', which is what a pass runs"
        return [shader.diagnostic("error", "pipeline", message)]
    problems = list(_unsupplied(entry))
    for use in shader.unit.uses:
        problems += ((entry["line"], problem) for problem in _dispatch_problems(entry, use))
        for binding in entry["bindings"]:
            problems += ((binding["line"], problem) for problem in _problems(binding, facts, use))
    return [
        shader.diagnostic(severity, code, message, line, entry=ENTRY, hint=hint)
        for line, (severity, code, message, hint) in dict.fromkeys(problems)
    ]


def _unsupplied(entry: EntryFacts) -> Iterator[tuple[int, _Problem]]:
    """What the shader needs from its host and the Hub's loader never passes, by line."""
    if "immediateBytes" in entry:
        message = "the shader uses a var<immediate>, and the Hub's loader passes no immediate data"
        yield entry["line"], ("error", "pipeline", message, "use a uniform")
    for override in entry["overrides"]:
        if override["required"]:
            message = f"'{override['name']}' has no default, and the Hub's loader sets no overrides"
            yield override["line"], ("error", "pipeline", message, "give it a default")


def _dispatch_problems(entry: EntryFacts, use: ShaderUse[CaseName]) -> Iterator[_Problem]:
    sizes = entry["workgroupSize"] or [None]
    threads = math.prod(size or 0 for size in sizes)
    if use.threads and threads and threads != use.threads:
        message = (
            f"a workgroup has {threads} invocations, and the pass '{use.pass_id}'"
            f" divides its threads by {use.threads}"
        )
        yield "error", "workgroup-size", message, "use one expression for both"


def _problems(binding: Binding, facts: ModuleFacts, use: ShaderUse[CaseName]) -> Iterator[_Problem]:
    name, group, number = binding["name"], binding["group"], binding["binding"]
    if group is None or number is None:
        return
    the_pass = f"the pass '{use.pass_id}'"
    if group != 0 or number >= len(use.slots):
        message = (
            f"'{name}' is at @group({group}) @binding({number}), where {the_pass} binds nothing"
        )
        yield "error", "binding-missing", message, _DECLARE
        return
    slot, least = use.slots[number], binding.get("minSize") or 0
    if binding["type"] != slot.buffer:
        message = f"'{name}' is {binding['type']}, and {the_pass} binds {slot.buffer} there"
        yield "error", "binding-type", message, _DECLARE
        return
    if name != slot.name and any(name == other.name for other in use.slots):
        message = f"'{name}' is at @binding({number}), where {the_pass} binds '{slot.name}'"
        yield "warning", "binding-name", message, _DECLARE
    if least > slot.size:
        case = slot.case.name
        message = f"'{name}' needs {least} bytes, and has {slot.size} in the case '{case}'"
        if slot.buffer == "uniform":
            yield "error", "uniform-size", message, _DECLARE
        else:
            yield "error", "binding-size", message, "rule such small tensors out in 'when'"
    elif (struct := facts["structs"].get(binding["wgslType"])) and slot.fields:
        offered = {field: (4 * index, kind) for index, (field, kind) in enumerate(slot.fields)}
        for member in struct["members"]:
            expected = offered.get(member["name"])
            if expected and expected != (member["offset"], member["type"]):
                message = (
                    f"'{name}.{member['name']}' is {member['type']} at byte {member['offset']},"
                    f" and {the_pass} writes {expected[1]} at byte {expected[0]}"
                )
                yield "error", "uniform-field", message, _DECLARE
