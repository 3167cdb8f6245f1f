"""What one run was asked to do, from flags or from the Python API."""

from dataclasses import dataclass, field
from typing import Literal

from wgslbuild.base.diagnostics import ConfigError, suggest

EngineChoice = Literal["auto", "dawn", "naga", "all"]

ENGINE_CHOICES: tuple[EngineChoice, ...] = ("auto", "dawn", "naga", "all")
PATH_NAMES = ("kernels", "templates", "registry", "out", "digests", "cache")


@dataclass(frozen=True, kw_only=True)
class Options:
    project: str = "."
    paths: dict[str, str] = field(default_factory=dict)
    """By the names in `PATH_NAMES`, relative to the project. They win over `[paths]`."""
    engine: EngineChoice = "auto"
    """`auto` gives way to the config's `engine`."""
    second_opinion: bool = True
    """When false, only the engine that judges is run."""
    profiles: tuple[str, ...] = ()
    strict: bool = False
    check: bool = False
    """Write no output, and fail if the digests on disk are stale."""
    keep_going: bool = False
    """Write the outputs of the kernels that pass, even if others fail."""
    run_project_code: bool = True
    """When false, generators are not run, as for a project that the user has not trusted."""
    coverage: bool = False
    """Warn of what nothing renders, reads or runs."""
    explain: bool = False
    jobs: int | None = None
    timeout: float = 30.0
    """Seconds that an engine may take over one kernel."""
    verbose: bool = False
    shard: tuple[int, int] | None = None
    """Do only part I (from 1) of N of the uncached work, and write no output."""
    remote_cache: str | None = None
    remote_read_only: bool = False
    trust_remote: bool = True
    """When false, results that came from a remote cache are computed again."""

    def __post_init__(self) -> None:
        if self.engine not in ENGINE_CHOICES:
            hint = suggest(self.engine, ENGINE_CHOICES)
            raise ConfigError(f"there is no engine '{self.engine}'", hint=hint)
        for name in self.paths.keys() - PATH_NAMES:
            raise ConfigError(f"there is no path '{name}'", hint=suggest(name, PATH_NAMES))
        for name, path in self.paths.items():
            if not path:  # as an unset shell variable gives
                raise ConfigError(f"the path '{name}' is empty", hint="'.' is the project's folder")
