"""The operators that come with wgslbuild, as files for a project's kernels folder."""

from collections.abc import Iterable
from pathlib import Path

from wgslbuild.base.diagnostics import ConfigError, suggest
from wgslbuild.inputs.db.query import Database
from wgslbuild.packages.folder import PackageFolder
from wgslbuild.packages.package import Package
from wgslbuild.packages.publishing.contents import source_files

_DOMAIN = "ai.onnx."


def operator_sources(names: Iterable[str]) -> dict[str, bytes]:
    """A folder for each, with the shared templates pasted in. The domain may be left out."""
    ours = Path(__file__).resolve().parents[1]
    # A wheel has the repository's operators inside the package: see pyproject.toml.
    db = Database(str(ours))
    root = ours / "bundled" if db.files.type_of(str(ours / "bundled")) else ours.parents[1]
    listed = db.files.listing(str(root / "kernels"))
    known = [name.removeprefix(_DOMAIN) for name, _, _ in listed if name.startswith(_DOMAIN)]
    files: dict[str, bytes] = {}
    for given in names:
        if (name := given.removeprefix(_DOMAIN)) not in known:
            raise ConfigError(f"wgslbuild has no operator '{given}'", hint=suggest(name, known))
        path = root / "kernels" / f"{_DOMAIN}{name}"
        package = Package(PackageFolder(db, str(path), str(root / "templates")))
        files |= {f"{path.name}/{file}": data for file, data in source_files(package)[0].items()}
    return files
