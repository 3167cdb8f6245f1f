"""A package's cases, planned and rendered as cached steps, down to kernels for the engines.

One step finds what the cases reach; it depends on the JSON files alone. Then one step for each
variant renders it, so a template's edit renders only the variants that use that template.
"""

import functools
import json
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.base.hashing import content_hash
from wgslbuild.db.steps import Steps, Task
from wgslbuild.db.versions import code_version
from wgslbuild.hub.dialect.source import Source
from wgslbuild.packages.checking.conformance import ENTRY, Use
from wgslbuild.packages.checking.targets import Target
from wgslbuild.packages.folder import MANIFEST, METADATA, SUITES, PackageFolder
from wgslbuild.units.kernel import Kernel, Place
from wgslbuild.units.templates import RENDER_STEP

if TYPE_CHECKING:
    from wgslbuild.hub.planning.plan import Shader
    from wgslbuild.packages.package import Package


class SurveyedShader(NamedTuple):
    kernel: Kernel
    uses: list[Use]


class Survey:
    """Raises `InputError` if the manifest is at fault or a limit is reached."""

    def __init__(self, folder: PackageFolder, targets: Mapping[str, Target], steps: Steps) -> None:
        self.folder = folder
        self.targets = targets
        self._steps = steps
        self.json_inputs = {
            "package code": code_version("hub", "packages", "base"),
            **{
                folder.label(name): "absent" if data is None else content_hash(data)
                for name in (MANIFEST, METADATA, *SUITES)
                for data in [folder.read(name)]
            },
        }
        if b'"$use"' in (folder.read(MANIFEST) or b"") and (expanded := folder.document(MANIFEST)):
            self.json_inputs["shared manifest parts"] = content_hash(expanded.text.encode())
        described = {name: [each.device.to_json(), each.compiled] for name, each in targets.items()}
        self._inputs = {
            **self.json_inputs,
            "profiles": content_hash(json.dumps(described).encode()),
        }
        self.coverage = steps.run(Task("plan", folder.label(MANIFEST), self._inputs), self._measure)
        self.name: str = self.coverage["name"]
        self.diagnostics = list(map(Diagnostic.from_json, self.coverage["diagnostics"]))
        self.sources: dict[str, Source | None] = {}
        """Each pass's template, or `None` where it could not be read."""
        self.absent: list[str] = []
        tasks = self._render_tasks()
        steps.prefetch(tasks.values())
        rendered = [
            steps.run(task, functools.partial(self._render, name)) for name, task in tasks.items()
        ]
        self.diagnostics += (
            Diagnostic.from_json(d) for each in rendered for d in each["diagnostics"]
        )
        self.key = content_hash(" ".join(task.key for task in tasks.values()).encode())
        """Changes whenever `shaders`, or the places that they lead back to, may."""
        self.shaders = steps.memo(("shaders", self.key), lambda: self._distinct(rendered))

    def package(self) -> "Package":
        """Loaded only when some step has to run. A watcher keeps it while the JSON files last."""
        from wgslbuild.packages.package import Package

        key = "package", self.folder.path, self.folder.templates, *self.json_inputs.items()
        return self._steps.memo(key, lambda: Package(self.folder))

    def _measure(self) -> dict[str, Any]:
        from wgslbuild.packages.checking.coverage import measure_coverage

        return measure_coverage(self.package(), self.targets)

    def _source(self, path: str) -> Source | None:
        if path not in self.sources:
            self.sources[path] = None
            try:
                self.sources[path] = self.folder.source(path)
                self.absent += [] if self.sources[path] else [path]
            except InputError as error:
                self.diagnostics += error.diagnostics
        return self.sources[path]

    def _render_tasks(self) -> dict[str, Task]:
        tasks = {}
        for variant, outline in self.coverage["variants"].items():
            sources = [source for path in outline["shaders"] if (source := self._source(path))]
            if len(sources) == len(outline["shaders"]):
                texts = {
                    file.label: content_hash(file.text.encode())
                    for source in sources
                    for file in source.files.values()
                }
                inputs = {**self._inputs, **texts, "variant": variant}
                tasks[variant] = Task(RENDER_STEP, f"{self.name}/{variant}", inputs)
        return tasks

    def _distinct(self, rendered: list[dict[str, Any]]) -> list[SurveyedShader]:
        uses: dict[str, list[Use]] = {}
        for variant in rendered:
            for wgsl, its_uses in variant["shaders"]:
                uses.setdefault(wgsl, []).extend(its_uses)
        return [SurveyedShader(self._kernel(wgsl, each[0]), each) for wgsl, each in uses.items()]

    @functools.cached_property
    def _with_templates(self) -> "Package":
        package = self.package()
        package.forget_templates()
        return package

    def _render(self, variant: str) -> dict[str, Any]:
        from wgslbuild.packages.checking.shaders import render_variant

        outline = self.coverage["variants"][variant]
        return render_variant(self._with_templates, variant, outline, self.targets)

    def _kernel(self, wgsl: str, use: Use) -> Kernel:
        @functools.cache
        def shader() -> "Shader":
            """Places are not stored: the few that are asked for come from planning again."""
            package, (suite, index) = self._with_templates, use["caseAt"]
            request, device = (
                package.suite(suite).cases[index].request,
                self.targets[use["target"]].device,
            )
            passes = package.planner.plan(request, device, use["variant"]).passes
            return next(each.rendered for each in passes if each.rendered and each.wgsl == wgsl)

        def locate(line: int, column: int) -> Place:
            start = sum(len(text) + 1 for text in wgsl.split("\n", line - 1)[: line - 1])
            return Place(*shader().place(start + column - 1))

        source = self.sources[use["template"]]
        assert source
        text_hash = content_hash(wgsl.encode())
        return Kernel(
            f"{self.name}/{use['variant']}/{use['passId']}@{text_hash[:7]}",
            wgsl,
            source.files[use["template"]].label,
            params={"case": use["case"], "profile": use["target"]},
            wanted=(ENTRY,),
            locate=locate,
            text_hash=text_hash,
        )
