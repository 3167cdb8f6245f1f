"""A unit: one shader to check. It is a plain file, a variant, a package's pass or a loose file."""

from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal, NamedTuple, Protocol

from wgslbuild.base.diagnostics import Diagnostic
from wgslbuild.base.spans import SourceMap
from wgslbuild.inputs.db.query import ByValue, Database, key_of
from wgslbuild.inputs.project.grid_config import GridConfig
from wgslbuild.inputs.project.registry import RegistryVariant
from wgslbuild.inputs.project.variants import Written
from wgslbuild.language.wgsl.facts import Constants
from wgslbuild.packages.uses import CaseName, ShaderUse
from wgslbuild.webgpu.device import Device

EVERY_ENTRY = "*"
ConstantSets = ByValue[dict[str, list[Constants]]]
"""By entry point, or `EVERY_ENTRY`. An entry with none is checked with its defaults."""

NO_CONSTANTS: ConstantSets = ByValue({})


class Expanded(NamedTuple):
    text: str | None
    """Normalised WGSL, or `None` if there is a fault."""
    inputs: dict[str, str]
    """The sha256 of each text that it came from, by `kernels/NAME` or `templates/NAME`."""
    diagnostics: tuple[Diagnostic, ...] = ()


class Source(Protocol):
    """Where a unit's WGSL comes from. Equal sources give equal text."""

    @property
    def file(self) -> str:
        """Returns the file's name as messages show it."""

    @property
    def params(self) -> Mapping[str, Any]: ...

    def expand(self, db: Database, about: str) -> Expanded:
        """Raises `InputError` for a fault. `about` names the work for `--explain`."""

    def source_map(self, db: Database) -> SourceMap: ...


class Unit(NamedTuple):
    name: str
    """For a file or a variant, its path under `out/wgsl/`."""
    origin: Literal["file", "variant", "pass", "loose"]
    source: Source
    devices: tuple[Device, ...]
    """The profiles that it must fit."""
    group: str | None = None
    """The name of its `[kernel.NAME]` table, or of its package."""
    entries: tuple[str, ...] | None = None
    """The entry points to build, or `None` for all."""
    constants: ConstantSets = NO_CONSTANTS
    requires: Device | None = None
    """What it declares that it needs beyond WebGPU's defaults."""
    registry: str | None = None
    variants: tuple[RegistryVariant, ...] = ()
    """The registry's file, and those of its variants that name this unit."""
    uses: tuple[ShaderUse[CaseName], ...] = ()
    """The passes that run a package's shader."""
    must_fit: bool = True
    """If not, the user did not choose its `devices`, and not fitting them is only a warning."""
    fallbacks: str | None = None
    """With `fit = "any"`, what it shares with the units that can stand in for it on a device."""
    written: tuple[Written, ...] = ()
    """The tables that its settings came from."""
    grids: tuple[GridConfig, ...] = ()
    stages: tuple[tuple[str, str], ...] | None = None
    """The vertex and fragment entries that are used together, if the config says."""

    def __hash__(self) -> int:
        return hash(self.name)

    def key(self, db: Database) -> str:
        """Returns a key made from all its fields.

        `variants` are long, so the file that they came from stands in.
        """
        registry = self.registry and db.files.fingerprint(self.registry)
        return key_of((self._replace(variants=()), registry))

    @property
    def file(self) -> str:
        return self.source.file

    @property
    def params(self) -> dict[str, Any] | None:
        return dict(self.source.params) or None

    @property
    def is_output(self) -> bool:
        """Whether it goes into `out/wgsl/` and the digest tables."""
        return self.origin in ("file", "variant")

    def only(self, entry: str, constants: Constants | None) -> "Unit":
        """Narrows the unit to one entry and one set of constants: these, or else its first."""
        if constants is None:
            constants = next(iter(self.constants_of(entry)), {})
        return self._replace(entries=(entry,), constants=ByValue({entry: [constants]}))

    def constants_of(self, entry: str) -> list[Constants]:
        sets = self.constants.value
        return sets.get(entry) or sets.get(EVERY_ENTRY) or []


def fit_as_warning(diagnostics: Iterable[Diagnostic]) -> list[Diagnostic]:
    """Turns errors of fit into warnings, for devices that the user did not choose."""
    return [
        replace(diagnostic, severity="warning")
        if diagnostic.code in ("limit", "feature") and diagnostic.severity == "error"
        else diagnostic
        for diagnostic in diagnostics
    ]
