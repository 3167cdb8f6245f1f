"""The functions behind `wgslbuild.__all__`. docs/api.md describes them."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import Any, Literal

from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.report import Report
from wgslbuild.project.options import EngineChoice, Options

StrPath = str | os.PathLike[str]


def build(
    project: StrPath = ".",
    *,
    paths: Mapping[str, StrPath] | None = None,
    engine: EngineChoice = "auto",
    profiles: Iterable[str] = (),
    strict: bool = False,
    check: bool = False,
    jobs: int | None = None,
) -> Report:
    """Build a project. `paths` takes the keys of `[paths]`. Faults come back in the report."""
    from wgslbuild.workspace.session import Session

    options = Options(
        project=os.fspath(project),
        paths={name: os.fspath(path) for name, path in (paths or {}).items()},
        engine=engine,
        profiles=_listed(profiles),
        strict=strict,
        check=check,
        jobs=jobs,
    )
    with Session(options) as session:
        return session.build().report


def check(
    files: StrPath | Iterable[StrPath],
    *,
    project: StrPath = ".",
    engine: EngineChoice = "auto",
    profiles: Iterable[str] = (),
    strict: bool = False,
) -> Report:
    """Validate loose WGSL files, writing nothing. `project` is where profiles are defined."""
    from wgslbuild.workspace.session import Session

    options = Options(
        project=os.fspath(project), engine=engine, profiles=_listed(profiles), strict=strict
    )
    with Session(options, keep_cache=False) as session:
        return session.check(_listed(files))[0]


def reflect(file: StrPath, *, entry: str | None = None) -> dict[str, Any]:
    """A WGSL file's `structs`, `overrides` and `entries`. Raises `WgslbuildError`."""
    from wgslbuild.workspace.reflect import reflect_file
    from wgslbuild.workspace.session import Session

    with Session(Options(engine="dawn"), keep_cache=False) as session:
        report = reflect_file(session, os.fspath(file), entry, [])
    if not report.ok:
        raise InputError.of(report.diagnostics)
    # Reflection shares objects between results, and the caller may change this one.
    copied: dict[str, Any] = json.loads(json.dumps(report.details))
    return copied


def render(
    template: StrPath,
    context: Mapping[str, Any] | None = None,
    *,
    project: StrPath = ".",
    dialect: Literal["jinja", "hub"] = "jinja",
) -> str:
    """A template's text. Raises `WgslbuildError`."""
    from wgslbuild.workspace.loose import render_file

    options = Options(project=os.fspath(project))
    return render_file(os.fspath(template), dict(context or {}), options, dialect)[0]


def _listed(given: StrPath | Iterable[StrPath]) -> tuple[str, ...]:
    many = [given] if isinstance(given, str | os.PathLike) else given
    return tuple(os.fspath(each) for each in many)
