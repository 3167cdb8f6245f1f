"""What a kernel's cases run on: each entry of each variant, with each set of constants."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.refs import entry_digest, entry_key
from wgslbuild.building.units.shader import Shader
from wgslbuild.inputs.project.variants import spell
from wgslbuild.language.wgsl.facts import Constants, ModuleFacts


class KernelVariant(NamedTuple):
    shader: Shader
    entry: str
    constants: Constants

    @property
    def key(self) -> str:
        return entry_key(self.shader.name, self.entry)

    @property
    def digest(self) -> str:
        return entry_digest(self.shader.text, self.entry)

    @property
    def name(self) -> str:
        """`add.wgsl`, or `add.wgsl#main,SIZE=64` if the kernel's name does not say it all."""
        if not self.constants and len(self.shader.entries) == 1:
            return self.shader.name
        return ",".join([self.key, *(f"{k}={spell(v)}" for k, v in self.constants.items())])

    @property
    def params(self) -> dict[str, Any]:
        """The parameters, and each override's value by name: its constant, or else its default."""
        values = {}
        for override in self.shader.facts["overrides"] if self.shader.facts else ():
            by_id = self.constants.get(str(override.get("id")), override["default"])
            if (value := self.constants.get(override["name"], by_id)) is not None:
                values[override["name"]] = value
        return values | (self.shader.unit.params or {})


def variants_of(shader: Shader) -> Iterator[KernelVariant]:
    for entry, constants in shader.pipelines():
        yield KernelVariant(shader, entry.name, constants)


def compute_entries(shader: Shader) -> list[str]:
    return [name for name, entry in shader.declared.items() if entry.stage == "compute"]


def default_entry(shader: Shader) -> str | None:
    """The entry that a case means if it names none: the only one that is built, or else `main`."""
    names = [name for name in compute_entries(shader) if name in shader.entries]
    return names[0] if len(names) == 1 else "main" if "main" in names else None


def reflected(shader: Shader) -> ModuleFacts:
    if shader.unreflected:
        raise InputError.of([shader.diagnostic("error", "wgsl", *shader.unreflected)])
    assert shader.facts
    return shader.facts
