"""Finding the shader files and the packages under the kernel folders."""

import functools
import itertools
import os
import unicodedata
from collections.abc import Callable, Iterator
from typing import NamedTuple

from wgslbuild.base.diagnostics import ConfigError, InputError
from wgslbuild.base.paths import clean_glob, glob_matcher, is_glob, is_wesl
from wgslbuild.inputs.db.files import Files, join
from wgslbuild.inputs.project.project import Project
from wgslbuild.language.dialects.hosts import split_source


class Scan(NamedTuple):
    files: dict[str, str]
    """Each file's path under the kernels folder, by its `kernel_name`."""
    packages: list[str]
    """The paths of the package folders."""


def kernel_name(relative: str) -> str:
    """Normalises accents, which file systems store differently, so that keys are the same."""
    return relative if relative.isascii() else unicodedata.normalize("NFC", relative)


def output_name(name: str) -> str:
    """What a file is called once it is built."""
    host, string = split_source(name)
    if string:
        return f"{host}/{string}.wgsl"
    return f"{name[:-5]}.wgsl" if is_wesl(name) else name


def scan_kernels(project: Project, files: Files, with_unchecked: bool = False) -> Scan:
    ignored = _matcher(project.config.ignore if with_unchecked else project.config.left_out)
    outputs = [join(project.out, name) for name in ("wgsl", "packages")]
    generated = set(map(files.real_path, (project.out, *outputs, project.cache)))
    scan = Scan({}, [])

    def enter(top: str, inner: str) -> bool:
        relative = top + inner
        folder, name = join(project.kernels, relative), kernel_name(relative)
        if ignored(name) or ignored(f"{name}/\0/\0") or files.real_path(folder) in generated:
            return False
        has_manifest = any(entry[:2] == ("manifest.json", False) for entry in files.listing(folder))
        # Only its exact name: `**/*.json` must not turn a package into a plain folder.
        if has_manifest and f"{name}/manifest.json" not in project.config.ignore:
            scan.packages.append(folder)
            return False
        return True

    def walk(top: str) -> Iterator[str]:
        folder = join(project.kernels, top[:-1]) if top else project.kernels
        if top and files.type_of(folder) != "folder":
            problem = f"names {files.display(folder)}, which is not a folder"
            raise ConfigError.of([project.config.table["paths"].diagnostic("kernels", problem)])
        return (top + inner for inner in files.walk(folder, functools.partial(enter, top)))

    for relative in itertools.chain.from_iterable(map(walk, project.kernel_folders)):
        name = kernel_name(relative)
        if relative[-5:].lower() not in (".wgsl", ".wesl") or ignored(name):
            continue
        if scan.files.setdefault(name, relative) != relative:
            raise InputError(
                "two files have this name, and differ only in how an accent is stored",
                file=files.display(join(project.kernels, relative)),
                hint="rename or remove one of them",
            )
    return Scan(scan.files, list(dict.fromkeys(scan.packages)))


def is_ignored(project: Project, name: str) -> bool:
    return _matches(project.config.left_out, name)


def is_listed(project: Project, patterns: tuple[str, ...], name: str) -> bool:
    """Whether `ignore` or `unchecked` has a file, or a string, that is named from the project.

    A pattern may name it from there too, unless it is a shader file in the kernels folder.
    """
    if not patterns:
        return False
    inner = os.path.relpath(project.path(name), project.kernels).replace(os.sep, "/")
    is_kernel = inner.lower().endswith((".wgsl", ".wesl")) and not inner.startswith("../")
    names = {inner} if is_kernel else {inner, name, split_source(inner)[0], split_source(name)[0]}
    return any(_matches(patterns, kernel_name(each)) for each in names)


def _matches(patterns: tuple[str, ...], name: str) -> bool:
    parts, matches = name.split("/"), _matcher(patterns)
    return any(matches("/".join(parts[:end])) for end in range(1, len(parts) + 1))


@functools.lru_cache(maxsize=4)
def _matcher(patterns: tuple[str, ...]) -> Callable[[str], bool]:
    """`init` may list thousands of plain paths, which are quicker to look up than to match."""
    names = {clean_glob(kernel_name(pattern)) for pattern in patterns}
    globs = glob_matcher(filter(is_glob, names))
    return lambda name: (name in names and not is_glob(name)) or globs(name)
