"""Every diagnostic code. `accept`, SARIF's rules and docs/reference/codes.md are made from it.

After a change here, run `scripts/document-codes`.
"""

from typing import Literal, NamedTuple

Reporter = Literal[
    "build", "dawn", "naga", "profiles", "registry", "windows", "simulator", "other commands"
]


class Code(NamedTuple):
    reporter: Reporter
    """What reports it as a warning. `accept` drops a finding only if this ran and was silent."""
    severity: str
    """In words, for the manual."""
    summary: str


def _codes(reporter: Reporter, rows: dict[str, tuple[str, str]]) -> dict[str, Code]:
    return {name: Code(reporter, *row) for name, row in rows.items()}


_BUILD = {
    "config": ("error", "A setting or a flag is wrong."),
    "input": ("error", "A file is missing, unreadable or malformed, or has no entry point."),
    "template": ("error", "A template does not render, or another dialect does not expand."),
    "generator": ("error; warning if not run", "A generator failed, timed out or was not run."),
    "engine": ("error", "The compiler crashed, or went over its time or memory limit."),
    "unavailable": ("error", "An engine or adapter that you asked for cannot run."),
    "output": ("error", "An output cannot be written."),
    "stale": ("error", "The digests on disk are out of date."),
    "digest": ("error", "A file does not match its digest."),
    "request": ("error", "A `[[request]]` in the config cannot be planned."),
    "reflection": ("warning", "A kernel compiles, but could not be reflected."),
    "always-false": ("warning", "An operand's type decides a comparison, as in `u < 0u`."),
    "stage-interface": ("warning", "A fragment entry cannot follow its vertex entry."),
    "ref-id": ("warning", "Two entries have the same ref id."),
    "pin": ("warning; error with `--check`", "A pinned digest is stale, or names no entry."),
    "pin-files": ("warning", "A pattern in `pins` matches no file."),
    "route-variant": ("warning", "A routing rule gives a value that is not a variant."),
    "route-feature": ("warning", "A rule can choose a variant that the device cannot run."),
    "route-unreachable": ("warning", "A routing rule can never be chosen."),
    "route-fallback": ("warning", "A list of rules has none that always matches."),
    "route-file": ("warning", "A file of routing rules has no list of rules."),
    "binding-size": ("error", "A package's pass binds less than its shader declares."),
    "binding-name": ("warning", "Two bindings of a package's pass appear to be swapped."),
    "case": ("warning", "A package's case disagrees with its manifest, or a metric fails."),
    "unsupported": ("warning", "A package's case has an unknown key or kind of data."),
    "unlisted": ("note", "The registry leaves variants out, or nothing imports a WESL file."),
    "duplicate": ("note", "Two entries have the same code."),
}
_DAWN = {
    "wgsl": ("as the compiler says", "The compiler has a message about a module."),
    "pipeline": ("error", "The compiler refuses an entry point or its constants."),
    "override": ("warning", "A pipeline constant has no value, so the pipeline was not checked."),
    "unchecked": ("warning or note", "A shader or a pipeline was not checked."),
}
_NAGA = {
    "portability": ("warning", "Dawn accepts the code, and others may refuse it or get it wrong."),
}
_UNLESS_PROFILE = "error with a profile, else warning"
_PROFILES = {
    "limit": (_UNLESS_PROFILE, "A kernel needs a higher limit than the device has."),
    "feature": (_UNLESS_PROFILE, "A kernel needs a feature that the device lacks."),
    "unserved": ("warning or note", "No variant of a package is eligible for a case."),
    "unreached": ("warning or note", "No case reaches a package's variant, so it is not compiled."),
    "unchosen": ("note", "A package's variant is eligible, but another is always preferred."),
}
_DRIFT = "warning; error in a package"
_REGISTRY = {
    "binding-type": (_DRIFT, "A binding's declared type differs from the shader's."),
    "binding-missing": (_DRIFT, "A binding that the entry point uses is not declared."),
    "uniform-size": (_DRIFT, "The declared uniform block is smaller than the shader's."),
    "uniform-field": (_DRIFT, "A uniform field's type or offset differs from the shader's."),
    "workgroup-size": (_DRIFT, "The declared workgroup size differs from the shader's."),
    "feature-undeclared": ("warning", "`requires` lacks a feature that the shader needs."),
}
_WINDOWS = {
    "file-name": ("note; warning on Windows", "Windows refuses an output's name."),
}
_SIMULATOR = {
    "race": ("error or warning", "Two invocations access one location, one writing, unordered."),
    "out-of-bounds": ("error or warning", "An index is outside its array, vector or matrix."),
    "uninitialized": ("error", "A kernel reads storage that nothing wrote."),
    "unwritten": ("error", "Part of an output was never written."),
    "subgroup-size": ("error", "An output depends on the subgroup size."),
    "non-finite": ("warning", "Finite operands give infinity or NaN, which reaches an output."),
    "integer": ("warning", "Integer arithmetic wraps, divides by zero or loses bits."),
    "atomic-order": ("warning", "An output depends on the order of atomic operations."),
}
_WITH_COVERAGE = "note; warning with `--coverage`"
_OTHER_COMMANDS = {
    "test": ("error", "A case gave wrong numbers, or could not be run."),
    "bench": ("error", "A benchmark gave wrong numbers, or could not be run."),
    "skipped": ("warning or note", "A case or a check did not run."),
    "simulated": ("note", "There is no adapter, so the simulator ran the cases."),
    "counters": ("note", "With `--counters`, a line wastes much of the modelled cost."),
    "step-limit": ("error", "A loop did not end on the simulator."),
    "application": ("error or note", "A recorded application failed, or was stopped."),
    "device": ("error; warning if caught", "The device raised an error during a recording."),
    "host-type": ("warning", "The host wrote floats where integers are read, or the reverse."),
    "mismatch": ("warning", "Two engines, or an engine and a recording, give different results."),
    "coverage": (_WITH_COVERAGE, "Lines were never rendered or run, or a parameter is unused."),
    "untested": (f"{_WITH_COVERAGE}; error with `--require-tests`", "No case ran a kernel."),
    "rejected": ("warning or error", "Tuning set aside a variant that fails its case."),
    "tuning": ("warning or note", "Tuning could not choose with confidence."),
    "slow-variant": ("warning", "A package chooses a variant that is not its fastest."),
    "regression": ("warning", "A benchmark is slower than its baseline."),
    "baseline": ("warning or note", "A baseline cannot be compared with this run."),
    "route": ("error", "The routing rules give no value for this context."),
    "dirty": ("error", "A release has uncommitted changes."),
    "signature": ("error", "A release's signature is missing or wrong."),
    "breaking": ("error", "A change between two releases breaks host code."),
    "remote-cache": ("warning", "The shared cache could not be used. It never fails a build."),
    "inactive": ("note", "In an editor, no variant uses these lines."),
}

CODES = {
    **_codes("build", _BUILD),
    **_codes("dawn", _DAWN),
    **_codes("naga", _NAGA),
    **_codes("profiles", _PROFILES),
    **_codes("registry", _REGISTRY),
    **_codes("windows", _WINDOWS),
    **_codes("simulator", _SIMULATOR),
    **_codes("other commands", _OTHER_COMMANDS),
}
SIMULATOR_CODES = tuple(_SIMULATOR)
"""Unlike other errors, these can be accepted."""
