"""A kernel with what the front end found in it: the subject of every check."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from wgslbuild.db.steps import Task
from wgslbuild.engines.protocol import PipelineRequest
from wgslbuild.units.kernel import Kernel
from wgslbuild.wgsl.entry_points import EntryPoint, find_entry_points
from wgslbuild.wgsl.facts import Constants, ModuleFacts


@dataclass(slots=True, eq=False)
class Module:
    kernel: Kernel
    key: str
    """Changes whenever `facts` or `entries` may."""
    declared: dict[str, EntryPoint]
    entries: dict[str, EntryPoint]
    """Those of `declared` that are built."""
    facts: ModuleFacts | None
    """`None` if the front end could not read the text; `unreflected` then says why and where."""
    unreflected: tuple[str, int, int] | None
    validations: dict[str, Task]
    """By engine."""

    def pipelines(self) -> Iterator[tuple[EntryPoint, Constants]]:
        for entry in self.entries.values():
            if entry.stage == "compute":
                for constants in self.kernel.sets_of(entry.name) or [{}]:
                    yield entry, constants

    def pipeline_requests(self) -> list[PipelineRequest]:
        """Users name a constant even where WebGPU wants its `@id`."""
        overrides = self.facts["overrides"] if self.facts else []
        keys = {each["name"]: str(each["id"]) for each in overrides if "id" in each}
        return [
            (entry.name, {keys.get(name, name): float(value) for name, value in constants.items()})
            for entry, constants in self.pipelines()
        ]


def reflect_kernel(kernel: Kernel) -> dict[str, Any]:
    """The reflect step. The text may be invalid: the engines have not judged it yet."""
    from wgslbuild.wgsl.errors import ReflectionError
    from wgslbuild.wgsl.reflection import reflect_module

    try:
        return {"facts": reflect_module(kernel.text, kernel.constant_sets)}
    except ReflectionError as error:
        return {
            "unreflected": [error.message, error.line, error.column],
            "entryPoints": [list(each) for each in find_entry_points(kernel.text)],
        }


def make_module(
    kernel: Kernel, key: str, reflected: dict[str, Any], validations: dict[str, Task]
) -> Module:
    facts: ModuleFacts | None = reflected.get("facts")
    if facts:
        declared = {
            name: EntryPoint(name, entry["stage"], entry["line"], entry["column"])
            for name, entry in facts["entries"].items()
        }
    else:
        declared = {each[0]: EntryPoint(*each) for each in reflected["entryPoints"]}
    wanted = kernel.wanted
    entries = declared if wanted is None else {n: e for n, e in declared.items() if n in wanted}
    unreflected = None if facts else tuple(reflected["unreflected"])
    return Module(kernel, key, declared, entries, facts, unreflected, validations)
