"""Chooses a package's reference and asks it, in a child process."""

from collections.abc import Callable, Mapping
from pathlib import Path

from wgslbuild.base.diagnostics import InputError
from wgslbuild.inputs.db.tool import package_version
from wgslbuild.packages.hub.planning.plan import BoundTensor
from wgslbuild.packages.hub.planning.request import Request
from wgslbuild.packages.package import Package
from wgslbuild.running.cases.references import NoReference
from wgslbuild.running.cases.references.protocol import Arrays, Question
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
    """`file_for` gives the Python file that the user named for a package, if any."""

    def __init__(
        self, scripts: Scripts, file_for: Callable[[Package], Path | None] = lambda _: None
    ) -> None:
        self._scripts = scripts
        self._file_for = file_for

    def version(self, package: Package) -> str | None:
        """The reference's version, for caching. `None` for a file, which may import anything."""
        if self._choose(package) is not None:
            return None
        return f"onnxruntime {package_version('onnxruntime')}"

    def ask(self, package: Package, asked: Question, inputs: Arrays) -> Arrays:
        file = self._choose(package)
        try:
            arrays: Arrays | NoReference = self._scripts.call_reference(
                str(file) if file else None, asked, dict(inputs)
            )
        except InputError as error:
            if file is None:
                raise NoReference(
                    f"onnxruntime cannot run it: {str(error).partition(': ')[2]}"
                ) from None
            raise
        if isinstance(arrays, NoReference):
            raise arrays
        for name, (_, shape) in asked["outputs"].items():
            if arrays[name].shape != shape:
                raise InputError(
                    f"'{name}' has the shape {list(shape)}, "
                    f"but the reference's has {list(arrays[name].shape)}"
                )
        return arrays

    def _choose(self, package: Package) -> Path | None:
        """The file, or `None` for onnxruntime."""
        if file := self._file_for(package):
            return file
        if package.manifest.domain != "ai.onnx":
            outside = ", both outside the package" if package.published else ""
            raise NoReference(f"name a reference under [references] in wgslbuild.toml{outside}")
        if not (package_version("onnx") and package_version("onnxruntime")):
            raise NoReference("install wgslbuild[onnx] to take them from onnxruntime")
        return None
