"""The functions behind `wgslbuild.__all__`. docs/reference/api.md describes them."""

import json
import os
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any, Literal

from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.report import Report
from wgslbuild.inputs.project.options import EngineChoice, Options

if TYPE_CHECKING:
    from wgslbuild.running.operators.operator import Operator

StrPath = str | os.PathLike[str]


def build(
    project: StrPath = ".",
    *,
    paths: Mapping[str, StrPath] | None = None,
    engine: EngineChoice = "auto",
    profiles: Iterable[str] = (),
    strict: bool = False,
    check: bool = False,
    keep_going: bool = False,
    jobs: int | None = None,
) -> Report:
    """Build a project. `paths` takes the keys of `[paths]`. Faults come back in the report."""
    from wgslbuild.building.workspace import Workspace

    options = Options(
        project=os.fspath(project),
        paths={name: os.fspath(path) for name, path in (paths or {}).items()},
        engine=engine,
        profiles=_listed(profiles),
        strict=strict,
        check=check,
        keep_going=keep_going,
        jobs=jobs,
    )
    with Workspace(options) as workspace:
        return workspace.update()


def check(
    files: StrPath | Iterable[StrPath],
    *,
    project: StrPath = ".",
    engine: EngineChoice = "auto",
    profiles: Iterable[str] = (),
    strict: bool = False,
) -> Report:
    """Validate loose WGSL files, writing nothing. `project` is where profiles are defined."""
    from wgslbuild.building.workspace import Workspace

    options = Options(
        project=os.fspath(project),
        engine=engine,
        profiles=_listed(profiles),
        strict=strict,
        run_project_code=False,
    )
    with Workspace(options, keep_cache=False) as workspace:
        return workspace.check(_listed(files))


def reflect(file: StrPath, *, entry: str | None = None) -> dict[str, Any]:
    """A WGSL file's `structs`, `overrides` and `entries`. Raises `WgslbuildError`."""
    from wgslbuild.building.workspace import Workspace
    from wgslbuild.building.workspace.reflect import reflect_file

    options = Options(engine="dawn", run_project_code=False)
    with Workspace(options, keep_cache=False) as workspace:
        report = reflect_file(workspace, os.fspath(file), entry, [])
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
    dialect: Literal["jinja", "hub", "ggml", "vello", "gpp", "wesl"] = "jinja",
) -> str:
    """A template's text. Raises `WgslbuildError`."""
    from wgslbuild.building.workspace import Workspace
    from wgslbuild.building.workspace.render import render_file

    with Workspace(Options(project=os.fspath(project)), keep_cache=False) as workspace:
        return render_file(workspace, os.fspath(template), dict(context or {}), dialect)[0]


def load_operator(
    package: StrPath,
    *,
    project: StrPath | None = None,
    engine: Literal["auto", "dawn", "naga"] = "auto",
) -> "Operator":
    """A package as a function from a dict of arrays to a dict of arrays. Raises `WgslbuildError`.

    A source folder uses the templates of `project`, by default the one that it lies in.
    """
    from wgslbuild.running.operators.loading import load

    return load(os.fspath(package), None if project is None else os.fspath(project), engine)


def _listed(given: StrPath | Iterable[StrPath]) -> tuple[str, ...]:
    many = [given] if isinstance(given, str | os.PathLike) else given
    return tuple(os.fspath(path) for path in many)
