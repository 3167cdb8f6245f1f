"""Finding the plain kernels and the packages under the kernels folder."""

import unicodedata
from typing import NamedTuple

from wgslbuild.base.diagnostics import InputError
from wgslbuild.base.paths import glob_matcher
from wgslbuild.db.files import Files, join
from wgslbuild.project.project import Project


class Scan(NamedTuple):
    plain: dict[str, str]
    """Each file's path under the kernels folder, by its kernel name."""
    packages: list[str]
    """The paths of the package folders."""


def kernel_name(relative: str) -> str:
    """File systems disagree on how an accent is stored; keys must not."""
    return relative if relative.isascii() else unicodedata.normalize("NFC", relative)


def scan_kernels(project: Project, files: Files) -> Scan:
    ignored = glob_matcher(map(kernel_name, project.config.ignore))
    outputs = [join(project.out, name) for name in ("wgsl", "packages")]
    generated = set(map(files.real_path, (project.out, *outputs, project.cache)))
    scan = Scan({}, [])

    def enter(relative: str) -> bool:
        folder, name = join(project.kernels, relative), kernel_name(relative)
        if ignored(name) or ignored(f"{name}/\0/\0") or files.real_path(folder) in generated:
            return False
        if any(entry[:2] == ("manifest.json", False) for entry in files.listing(folder)):
            scan.packages.append(folder)
            return False
        return True

    for relative in files.walk(project.kernels, enter):
        if relative[-5:].lower() != ".wgsl" or ignored(name := kernel_name(relative)):
            continue
        if scan.plain.setdefault(name, relative) != relative:
            raise InputError(
                "two files have this name, and differ only in how an accent is stored",
                file=files.display(join(project.kernels, relative)),
                hint="rename or remove one of them",
            )
    return scan


def is_ignored(project: Project, name: str) -> bool:
    ignored = glob_matcher(map(kernel_name, project.config.ignore))
    parts = name.split("/")
    return any(ignored("/".join(parts[:end])) for end in range(1, len(parts) + 1))
