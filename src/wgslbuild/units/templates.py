"""The render step: a template's variants as kernels. Jinja is loaded only on a cache miss."""

import dataclasses
import functools
import hashlib
import json
from collections.abc import Callable, Iterator
from typing import TYPE_CHECKING, Any

from wgslbuild.base.diagnostics import Diagnostic, InputError, suggest
from wgslbuild.base.text import decode
from wgslbuild.db.files import Files, join
from wgslbuild.db.steps import Read, Steps, Task
from wgslbuild.db.versions import code_version, package_version
from wgslbuild.project.kernel_config import KernelConfig, Params
from wgslbuild.project.registry import Registry
from wgslbuild.units.kernel import Kernel, Place

if TYPE_CHECKING:
    from wgslbuild.dialects.jinja.renderer import Renderer

RENDER_STEP = "render"


def text_digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()


class _LastVariants:
    def __init__(self) -> None:
        self.found: list[Kernel | Diagnostic] = []
        self.read: dict[str, bytes | None] = {}


class Templates:
    """The templates folder, for one build."""

    def __init__(self, folder: str, files: Files, steps: Steps) -> None:
        self._folder = folder
        self._files = files
        self._steps = steps
        self._digests: dict[bytes, str] = {}
        self._was_read: dict[str, bytes | None] = {}

    def variants(
        self,
        config: KernelConfig,
        names: list[str],
        registry: Registry | None,
        configure: Callable[[Kernel], Kernel],
    ) -> list[Kernel | Diagnostic]:
        """A watcher checks a template's few files, not the keys of its thousands of variants."""
        last = self._steps.memo(("variants", self._folder, config, registry, *names), _LastVariants)
        if not self._still_holds(last):
            self._was_read = {}
            found = [
                configure(each) if isinstance(each, Kernel) else each
                for each in self._variants(config, names)
            ]
            if not all(isinstance(each, Kernel) for each in found):
                return found
            last.found, last.read = found, self._was_read
            self._was_read = {}
        return list(last.found)

    def _still_holds(self, last: _LastVariants) -> bool:
        try:
            return bool(last.found) and all(
                self._files.read(join(self._folder, name)) == data
                for name, data in last.read.items()
            )
        except InputError:
            return False

    def _variants(self, config: KernelConfig, names: list[str]) -> Iterator[Kernel | Diagnostic]:
        template = config.template or ""
        if self._read(template) is None:
            yield self._missing(config, template)
            return
        tasks = {name: self._task(name, template, config.variants[name]) for name in names}
        self._steps.prefetch_reading(tasks.values(), self._read)
        for name, task in tasks.items():
            params = config.variants[name]
            render = functools.partial(self._render, template, params)
            try:
                result = self._steps.run_reading(task, self._read, render)
            except InputError as error:
                # Past a limit, each other variant would take as long to fail.
                yield self._placed(error.diagnostics[0], name, params)
                return
            if "fault" in result:
                yield self._placed(Diagnostic.from_json(result["fault"]), name, params)
                continue
            yield Kernel(
                name,
                result["text"],
                self._display(template),
                inputs=result["inputs"],
                params=params,
                locate=functools.partial(self._locate, task, template, params, result["text"]),
            )

    def _task(self, name: str, template: str, params: Params) -> Task:
        tools = f"{code_version('dialects', 'units', 'base')} {package_version('jinja2')}"
        inputs = {"template name": template, "parameters": json.dumps(params), "renderer": tools}
        return Task(RENDER_STEP, name, inputs)

    def _read(self, name: str) -> bytes | None:
        data = self._was_read[name] = self._files.read(join(self._folder, name))
        return data

    def _display(self, name: str) -> str:
        return self._files.display(join(self._folder, name))

    def _render(self, template: str, params: Params, read: Read) -> dict[str, Any]:
        inputs = {}

        def read_and_digest(name: str) -> bytes | None:
            data = read(name)
            if data is not None:
                if data not in self._digests:
                    self._digests[data] = text_digest(decode(data, name))
                inputs[f"templates/{name}"] = self._digests[data]
            return data

        try:
            text = _renderer().render(template, params, read_and_digest)
        except InputError as error:
            # These depend on the machine or the moment, so they are not results to keep.
            if getattr(error, "over_limit", False) or self._files.unreadable:
                self._steps.repeatable = False
                raise
            return {"fault": error.diagnostics[0].to_json()}
        return {"text": text, "inputs": dict(sorted(inputs.items()))}

    def _locate(
        self, render: Task, template: str, params: Params, text: str, line: int, column: int
    ) -> Place:
        def locate(read: Read) -> list[Any]:
            origin = _renderer().locate(template, params, read, text, line, column)
            return list(origin[:3]) if origin else [template]

        subject = f"{render.subject}:{line}:{column}"
        task = Task("locate", subject, {**render.inputs, "place": f"{line}:{column}"})
        name, *position = self._steps.run_reading(task, self._read, locate)
        return Place(self._display(name), *position)

    def _placed(self, fault: Diagnostic, kernel: str, params: Params) -> Diagnostic:
        name = fault.file or ""
        shown = name in map(self._files.display, self._files.unreadable)
        file = name if shown else self._display(name)
        return dataclasses.replace(fault, file=file, kernel=kernel, params=params or None)

    def _missing(self, config: KernelConfig, template: str) -> Diagnostic:
        problem = f"names {self._display(template)}, which does not exist"
        hint = suggest(template, self._files.walk(self._folder))
        return dataclasses.replace(config.table.diagnostic("template", problem, hint), code="input")


@functools.cache
def _renderer() -> "Renderer":
    from wgslbuild.dialects.jinja.renderer import Renderer

    return Renderer()
