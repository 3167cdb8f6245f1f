"""Setting a project up: from the files in `starter/`, or for the shaders that a folder has."""

import os
from pathlib import Path
from typing import NamedTuple

from wgslbuild.base.diagnostics import ConfigError
from wgslbuild.base.text import split_bom
from wgslbuild.base.writing import write_atomically
from wgslbuild.inputs.db.files import Files
from wgslbuild.inputs.db.query import Database
from wgslbuild.inputs.project.config import CONFIG_NAME
from wgslbuild.inputs.project.options import Options
from wgslbuild.inputs.project.project import load_project
from wgslbuild.inputs.project.survey import WRITTEN, is_occupied, propose_config


class Created(NamedTuple):
    files: list[str]
    findings: list[str]
    """What was seen in a folder that already had a project."""
    next_step: str


def create_project(
    root: Path, package: bool = False, copied: dict[str, bytes] | None = None
) -> Created:
    """It replaces none of the user's files. A `package` can be added to a project.

    That is the starter, or else the files in `copied`, by their paths under the kernels folder.
    """
    has_config = package and (root / CONFIG_NAME).exists()
    if not has_config:
        _refuse_existing(root / CONFIG_NAME)
    if proposal := None if package else propose_config(os.path.abspath(root)):
        files = {CONFIG_NAME: proposal.config.encode()}
    else:
        files = _starter("package_starter" if package else "starter")
    if copied:
        files = {CONFIG_NAME: files[CONFIG_NAME], **{f"kernels/{n}": copied[n] for n in copied}}
    if has_config:
        del files[CONFIG_NAME]
        folder = _kernels_folder(root)
        files = {
            (folder / name.removeprefix("kernels/")).as_posix(): data
            for name, data in files.items()
        }
    for name in files:
        _refuse_existing(root / name)
    for name, data in files.items():
        write_atomically(root / name, data)
    paths = {name: name for name in WRITTEN} | (proposal.paths if proposal else {})
    ours = [paths["out"], ".wgslbuild", paths["releases"]]
    disk = Files(os.path.abspath(root))
    ignored = [f"/{name}/" for name in ours if not is_occupied(disk, name)]
    for_git = _add_lines(root / ".gitignore", [*ignored, "/wgslbuild-report.html"])
    digests = f"/{paths['digests']}/** text eol=lf linguist-generated"
    # With `core.autocrlf`, git would otherwise change the bytes that digests are taken over.
    for_git += _add_lines(root / ".gitattributes", [digests, "*.wgsl text=auto eol=lf"])
    if proposal:
        return Created([*files, *for_git], proposal.findings, proposal.next_step)
    first = f"list your calls as [[request]] tables in {CONFIG_NAME}, and " if copied else ""
    return Created([*files, *for_git], [], f"{first}run 'wgslbuild build'")


def _kernels_folder(root: Path) -> Path:
    """The project's first one, relative to it."""
    project = load_project(Database(os.path.abspath(root)), Options(project=str(root)))
    return Path(os.path.relpath(project.kernels, project.root), project.kernel_folders[0])


def _starter(name: str) -> dict[str, bytes]:
    folder = Path(__file__).with_name(name)
    # An installer compiles the case files as it does any other Python.
    paths = sorted(path for path in folder.rglob("*") if path.is_file() and path.suffix != ".pyc")
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def _refuse_existing(path: Path) -> None:
    if path.exists():
        hint = "run 'wgslbuild build' here, or 'wgslbuild init' in another folder"
        raise ConfigError("this file already exists", file=str(path), hint=hint)


def _add_lines(path: Path, patterns: list[str]) -> list[str]:
    """A pattern that the file already has is left as it is."""
    lines = [pattern.encode() for pattern in patterns]
    before = path.read_bytes() if path.is_file() else b""
    listed = {line.split()[0].strip(b"/") for line in before.splitlines() if line.split()}
    missing = [line for line in lines if line.split()[0].strip(b"/") not in listed]
    if not missing or split_bom(before)[1] != "utf-8":
        return []
    end = b"\r\n" if b"\r\n" in before else b"\n"
    gap = end if before and not before.endswith(b"\n") else b""
    write_atomically(path, before + gap + end.join(missing) + end)
    return [path.name]
