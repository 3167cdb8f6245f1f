"""Chooses a package's reference and asks it, in a child process."""

from collections.abc import Mapping
from pathlib import Path

from wgslbuild.base.diagnostics import ConfigError, InputError
from wgslbuild.building.workspace import Workspace
from wgslbuild.inputs.db.tool import package_version
from wgslbuild.packages.folder import PUBLISHED_FOLDER
from wgslbuild.packages.hub.planning.plan import BoundTensor
from wgslbuild.packages.hub.planning.request import Request
from wgslbuild.packages.package import Package
from wgslbuild.running.cases.references import Arrays, NoReference, Question
from wgslbuild.running.cases.scripts import Scripts


def question(package: Package, request: Request, tensors: Mapping[str, BoundTensor]) -> Question:
    manifest = package.manifest
    return {
        "operator": manifest.name,
        "opset": manifest.since_version,
        "input_ports": {name: port.onnx or name for name, port in manifest.inputs.items()},
        "output_ports": {name: port.onnx or name for name, port in manifest.outputs.items()},
        "attrs": dict(request.attrs),
        "defaults": dict(manifest.attribute_defaults),
        "args": dict(request.args),
        "outputs": {
            name: (tensors[name].dtype, tuple(tensors[name].shape))
            for name in manifest.outputs
            if name in tensors
        },
    }


class References:
    """Only the config of the `workspace` names code to run: nothing in a package does."""

    def __init__(self, scripts: Scripts, workspace: Workspace | None = None) -> None:
        self._scripts = scripts
        self._workspace = workspace

    def version(self, package: Package) -> str | None:
        """The reference's version, for caching. `None` for a file, which may import anything."""
        if self._choose(package) is not None:
            return None
        return f"onnxruntime {package_version('onnxruntime')}"

    def ask(self, package: Package, asked: Question, inputs: Arrays) -> Arrays:
        file = self._choose(package)
        try:
            arrays: Arrays | NoReference = self._scripts.call_reference(file, asked, dict(inputs))
        except InputError as error:
            if file:
                raise
            arrays = NoReference(f"onnxruntime cannot run it: {str(error).partition(': ')[2]}")
        if isinstance(arrays, NoReference):
            raise arrays
        for name, (_, shape) in asked["outputs"].items():
            if arrays[name].shape != shape:
                raise InputError(
                    f"'{name}' has the shape {list(shape)}, "
                    f"but the reference's has {list(arrays[name].shape)}"
                )
        return arrays

    def _choose(self, package: Package) -> str | None:
        """Returns the reference's file, or `None` for onnxruntime."""
        if file := self._workspace and _named_file(self._workspace, package):
            return file
        if package.manifest.domain != "ai.onnx":
            outside = ", both outside the package" if package.published else ""
            raise NoReference(f"name a reference under [references] in wgslbuild.toml{outside}")
        if not (package_version("onnx") and package_version("onnxruntime")):
            raise NoReference("run 'pip install onnx onnxruntime' to take them from onnxruntime")
        return None


def _named_file(workspace: Workspace, package: Package) -> str | None:
    project = workspace.project
    if (named := project.config.references.get(package.name)) is None:
        return None
    if not workspace.options.run_project_code:
        raise NoReference("the project's code is not trusted")
    if _came_with(package, file := project.path(named)) or _came_with(package, project.root):
        return None
    if workspace.db.files.type_of(file) != "file":
        problem = f"names '{named}' for {package.name}, and there is no such file"
        raise ConfigError.of([project.config.table.diagnostic("references", problem)])
    return file


def _came_with(package: Package, file: str) -> bool:
    """Whether a file is part of a download, which may bring a wgslbuild.toml of its own."""
    folder, path = (Path(package.files.files.real_path(str(p))) for p in (package.folder, file))
    if folder.match(PUBLISHED_FOLDER):
        return path.is_relative_to(folder.parents[1])
    return package.published and path.is_relative_to(folder)
