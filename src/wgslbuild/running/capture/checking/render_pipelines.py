"""Creating a capture's render pipelines on each compiler. Nothing is drawn."""

import contextlib
import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from wgslbuild.base.child import Child, ChildEnded
from wgslbuild.base.diagnostics import Diagnostic, Severity, plural
from wgslbuild.building.checks.checker import Checked
from wgslbuild.building.engines.engine import KINDS
from wgslbuild.building.workspace import Workspace
from wgslbuild.inputs.db.store import Task
from wgslbuild.inputs.db.tool import code_hash, tool_hash
from wgslbuild.running.capture.checking.wording import at_call
from wgslbuild.running.capture.steps import RecordedModule, RenderPipeline

_STAGES = "vertex", "fragment"
_BACKEND = "WGPU_BACKEND_TYPE"
_SECONDS_TO_START = 120
_LACKING = re.compile(
    r"requires? (the )?feature|[Ff]eatures? .*(not enabled|required)|without .*enabled"
    r"|^wgpu-py cannot express"
)


def check_render_pipelines(
    workspace: Workspace, pipelines: list[RenderPipeline], checked: Mapping[RecordedModule, Checked]
) -> Iterator[Diagnostic]:
    """Those whose modules an engine refuses are left out: that has been reported."""
    engines = [engine.name for engine in workspace.checker.engines]
    refused: set[str] = set()
    for engine in engines:
        wanted = {
            json.dumps(_plain(pipeline.descriptor), default=str, sort_keys=True): pipeline
            for pipeline in reversed(pipelines)
            if all(checked[m].by_engine.get(engine) == "valid" for m in _modules(pipeline))
        }
        if not (wanted := {key: one for key, one in wanted.items() if key not in refused}):
            continue
        try:
            errors = _create_all(workspace, engine, list(wanted))
        except ChildEnded as ended:
            message = f"{plural(len(wanted), 'render pipeline')} not checked: {engine} {ended}"
            yield Diagnostic("warning", "unchecked", message, engine=engine)
            continue
        for (key, pipeline), error in zip(wanted.items(), errors, strict=True):
            if error:
                refused.update([] if _LACKING.search(error) else [key])
                yield _refusal(pipeline, engine, error, is_judge=engine == engines[0])


def _modules(pipeline: RenderPipeline) -> list[RecordedModule]:
    return [pipeline.descriptor[s]["module"] for s in _STAGES if pipeline.descriptor.get(s)]


def _refusal(pipeline: RenderPipeline, engine: str, error: str, is_judge: bool) -> Diagnostic:
    severity: Severity
    module, label = _modules(pipeline)[-1], pipeline.descriptor.get("label")
    name = f"the render pipeline '{label}'" if label else "a render pipeline"
    severity, code, message = "error", "pipeline", f"{engine} refuses {name}: {error}"
    if _LACKING.search(error):
        severity, code, message = "note", "unchecked", f"{engine} cannot check {name}: {error}"
    elif not is_judge or pipeline.ran_on_naga:
        severity, code = "warning", "portability"
    stage = pipeline.descriptor.get("fragment") or pipeline.descriptor["vertex"]
    entry = module.shader.declared.get(stage["entryPoint"])
    found = module.shader.diagnostic(severity, code, message, entry.line if entry else None)
    return at_call(replace(found, engine=engine), pipeline.site, "the pipeline is made here")


def _plain(value: Any) -> Any:
    """A descriptor as wgpu-py takes it, but with each module's text in its place."""
    if isinstance(value, RecordedModule):
        return value.shader.text
    if isinstance(value, list):
        return list(map(_plain, value))
    if not isinstance(value, dict):
        return value
    return {
        re.sub("[A-Z]", r"_\g<0>", key).lower(): member if key == "constants" else _plain(member)
        for key, member in value.items()
        if member is not None and key != "label"
    }


def _create_all(workspace: Workspace, engine: str, descriptors: list[str]) -> list[str | None]:
    store = workspace.db.store
    task = Task(
        "render-pipelines",
        {"": "\n".join([engine, tool_hash(), code_hash("running"), *descriptors])},
    )
    if (errors := store.load(task)) is None:
        # Dawn needs no adapter to validate, and wgpu has no such backend.
        backend = "Null" if engine == "dawn" else os.environ.get(_BACKEND, "").replace("Null", "")
        with contextlib.closing(
            Child(f"{__package__}.render_worker", {_BACKEND: backend})
        ) as child:
            child.send((KINDS[engine].package, descriptors))
            child.receive(_SECONDS_TO_START)
            errors = [child.receive(workspace.options.timeout) for _ in descriptors]
        store.save(task, errors)
    return list(errors)
