"""`wgslbuild release`: build, refuse what should not ship, run the tests, then write."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from wgslbuild.base.diagnostics import ConfigError, Diagnostic, WgslbuildError, first_few, plural
from wgslbuild.base.report import REMOTE_CACHE_CODE, Report
from wgslbuild.building.workspace import Workspace
from wgslbuild.inputs.project.config import Config
from wgslbuild.inputs.project.options import Options
from wgslbuild.releases.assembly import assemble, project_files, source_date, write_release
from wgslbuild.releases.checkout import Checkout, inspect_checkout
from wgslbuild.releases.layout import (
    DEFAULT_NAME,
    DEFAULT_VERSION,
    SUMS,
    Identity,
    fits_file_names,
    unscoped,
)
from wgslbuild.releases.signing import Signer
from wgslbuild.releases.statement import describe_checks, describe_entries

_NAMES_SHOWN = 10


@dataclass(frozen=True, kw_only=True)
class ReleaseRequest:
    to: str | None = None
    name: str | None = None
    version: str | None = None
    signing_key: str | None = None
    allow_dirty: bool = False
    allow_stale: bool = False
    test: bool = True
    require_tests: bool = False
    """An entry that no case ran fails the release."""


def release_workspace(options: Options, request: ReleaseRequest) -> Workspace:
    """A release relies only on checks that ran on this machine."""
    return Workspace(
        replace(options, check=not request.allow_stale, trust_remote=False, shard=None)
    )


def make_release(workspace: Workspace, request: ReleaseRequest) -> Report:
    """Nothing is written unless the report is `ok`."""
    signer = None if request.signing_key is None else Signer(request.signing_key)
    seconds = source_date()
    build = workspace.build(write=False)
    report, project, files = build.report, build.project, workspace.db.files
    if project is None or not report.ok:
        return report
    identity = _identity(project.config, request)
    folder = project.releases if request.to is None else project.path(request.to)
    copied = project_files(project, files)
    checkout = inspect_checkout(files, project, folder)
    if checkout and checkout.changes and not request.allow_dirty:
        return _with(report, [_dirty(checkout)])

    tests: Report | str = "there are no test cases"
    if report.counts.get("packages") or project.config.kernels_with_cases:
        tests, faults = _run_tests(workspace) if request.test else ("--no-test was given", [])
        report = _with(report, faults)
    entries = describe_entries(list(build.products.entries), tests)
    if report.ok and request.require_tests and entries["untested"]:
        report = _with(report, [_untested(entries["untested"])])
    if not report.ok:
        return report
    profiles = [profile.name for profile in project.chosen]
    checks = describe_checks(report, profiles, not request.allow_stale, tests, entries)
    if seconds is None:
        seconds = checkout.seconds if checkout else 0
    try:
        made = assemble(identity, build.products, copied, seconds, checkout, checks)
        if signer:
            made[SUMS + signer.tool.suffix] = signer.sign(made[SUMS], identity.stem)
        write_release(folder, made)
    except WgslbuildError as error:
        return _with(report, error.diagnostics)
    described = {
        "name": identity.name,
        "version": identity.version,
        "commit": checkout and checkout.commit,
        "dirty": checkout and bool(checkout.changes),
        "files": [files.display(os.path.join(folder, name)) for name in made],
        "signedWith": signer and signer.tool.program,
        "tests": checks["tests"],
        "entries": entries,
    }
    return replace(
        report,
        counts=report.counts | {"written": len(made)},
        details=report.details | {"release": described},
    )


def _identity(config: Config, request: ReleaseRequest) -> Identity:
    def choose(key: str, flag: str | None, configured: str | None, default: str) -> str:
        value = next(choice for choice in (flag, configured, default) if choice is not None)
        if fits_file_names(unscoped(value) if key == "name" else value):
            return value
        problem = f"is {value!r}, which cannot be part of a file's name"
        hint = "use at most 100 letters, digits, dots and hyphens"
        if flag is None:
            raise ConfigError.of([config.table.diagnostic(key, problem, hint)])
        raise ConfigError(f"--{key} {problem}", hint=hint)

    name = choose("name", request.name, config.name, DEFAULT_NAME)
    version = choose("version", request.version, config.version, DEFAULT_VERSION)
    return Identity(name, version, config.license)


def _run_tests(workspace: Workspace) -> tuple[Report | str, list[Diagnostic]]:
    """The project's cases, on whichever of the chosen engines has a real adapter."""
    from wgslbuild.running.testing.command import run_tests

    workspace.begin()
    # `--engine all` asks for both compilers, not for two adapters. And the choice of a compiler
    # must not leave the simulator out, where its findings would fail the release.
    is_open = workspace.options.engine == "all" or workspace.project.config.findings_fail
    engine = "auto" if is_open else None
    run = run_tests(workspace, engine=engine)
    run.details["untestedVariants"] = run.untested_variants
    tests = run.report(workspace)
    lacking = next(
        (diagnostic for diagnostic in tests.diagnostics if diagnostic.code == "unavailable"), None
    )
    if lacking:
        message = f"the tests did not run: {lacking.message}"
        warning = replace(lacking, severity="warning", message=message)
        return lacking.message, [
            warning if diagnostic is lacking else diagnostic for diagnostic in tests.diagnostics
        ]
    if simulated := next((note for note in tests.notes if note.code == "simulated"), None):
        warning = replace(simulated, severity="warning", code="unavailable")
        return tests, [*tests.diagnostics, warning]
    return tests if tests.engines else "there are no test cases", tests.diagnostics


def _dirty(checkout: Checkout) -> Diagnostic:
    return Diagnostic(
        "error",
        "dirty",
        "the working tree is dirty, so no commit would give this release",
        hint="commit the changes, or pass --allow-dirty to record that in the statement",
        notes=_first(checkout.changes),
    )


def _untested(keys: Sequence[str]) -> Diagnostic:
    return Diagnostic(
        "error",
        "untested",
        f"no test case ran {plural(len(keys), 'entry', 'entries')}, and --require-tests was given",
        hint='give the [kernel.NAME] table of each cases = "FILE.py", with expected values',
        notes=_first(keys),
    )


def _first(names: Sequence[str]) -> tuple[str, ...]:
    return tuple(first_few(names, _NAMES_SHOWN))


def _with(report: Report, diagnostics: Iterable[Diagnostic]) -> Report:
    """The remote cache still gets one warning in all, and a repeated finding is shown once."""
    warned = any(diagnostic.code == REMOTE_CACHE_CODE for diagnostic in report.diagnostics)
    new = [
        diagnostic
        for diagnostic in diagnostics
        if diagnostic not in report.diagnostics
        and not (warned and diagnostic.code == REMOTE_CACHE_CODE)
    ]
    return replace(report, diagnostics=[*report.diagnostics, *new])
