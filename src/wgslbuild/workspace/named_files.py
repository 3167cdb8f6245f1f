"""WGSL files named on a command line, as kernels with whatever their project says of them."""

import os
from collections.abc import Iterable
from dataclasses import replace

from wgslbuild.base.diagnostics import Diagnostic, InputError
from wgslbuild.project.project import Project, load_registry
from wgslbuild.units.collect import collect_sources
from wgslbuild.units.kernel import Kernel
from wgslbuild.units.scan import kernel_name
from wgslbuild.workspace.context import Context


def read_named(context: Context, files: Iterable[str]) -> tuple[list[Kernel], list[Diagnostic]]:
    """Files are named from the working folder. One that cannot be read gives a fault."""
    kernels, faults = [], []
    for file in dict.fromkeys(files):
        try:
            kernels.append(Kernel(file, context.files.text(os.path.abspath(file)), file))
        except InputError as error:
            faults.append(replace(error.diagnostics[0], file=file))
    return kernels, faults


def apply_settings(context: Context, kernels: Iterable[Kernel]) -> None:
    """Give each the constants and needs of the project's kernel that it is, or was built from."""
    project, files, steps = context.project, context.files, context.steps
    names = {kernel: name for kernel in kernels if (name := _name_in(project, kernel.file))}
    if not names or not (project.registry or project.config.kernels):
        return
    registry = load_registry(project, files, steps)
    sources = collect_sources(project, registry, files, steps, only=set(names.values()))
    by_name = {each.name: each for each in sources.kernels}
    for kernel, name in names.items():
        if own := by_name.get(name):
            kernel.constant_sets, kernel.locate_constants = own.constant_sets, own.locate_constants
            kernel.group, kernel.requires = own.group, own.requires


def _name_in(project: Project, file: str) -> str | None:
    path = os.path.abspath(file)
    for folder in (os.path.join(project.out, "wgsl", ""), os.path.join(project.kernels, "")):
        if path.startswith(folder):
            return kernel_name(path.removeprefix(folder).replace(os.sep, "/"))
    return None
