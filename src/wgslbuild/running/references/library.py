"""Chooses a package's reference and asks it, in a child process."""

from collections.abc import Callable, Mapping
from pathlib import Path

from wgslbuild.base.child import Child, ChildEnded
from wgslbuild.base.diagnostics import InputError
from wgslbuild.inputs.db.tool import package_version
from wgslbuild.packages.hub.planning.plan import BoundTensor
from wgslbuild.packages.hub.planning.request import Request
from wgslbuild.packages.package import Package
from wgslbuild.running.references import NoReference
from wgslbuild.running.references.protocol import Arrays, Question, pack, unpack

_TIMEOUT_SECONDS = 120.0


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
        self,
        file_for: Callable[[Package], Path | None] = lambda _: None,
        display: Callable[[str], str] = str,
    ) -> None:
        self._display = display
        self._file_for = file_for
        self._children: dict[Path | None, Child] = {}

    def version(self, package: Package) -> str | None:
        """The reference's version, for caching. `None` for a file, which may import anything."""
        if self._choose(package) is not None:
            return None
        return f"onnxruntime {package_version('onnxruntime')}"

    def ask(self, package: Package, asked: Question, inputs: Arrays) -> Arrays:
        file = self._choose(package)
        if file not in self._children:
            self._children[file] = Child("wgslbuild.running.references.worker")
        child = self._children[file]
        child.send((file and str(file), asked, pack(inputs)))
        try:
            status, answer, *line = child.receive(_TIMEOUT_SECONDS)
        except ChildEnded as ended:
            self._children.pop(file).close()
            status, answer, line = "error", f"it {ended}", [None]
        if status == "none":
            raise NoReference(answer)
        if status == "error":
            if file is None:
                raise NoReference(f"onnxruntime cannot run it: {answer}")
            raise InputError(
                f"the reference failed: {answer}", file=self._display(str(file)), line=line[0]
            )
        arrays = unpack(answer)
        for name, (_, shape) in asked["outputs"].items():
            if arrays[name].shape != shape:
                raise InputError(
                    f"'{name}' has the shape {list(shape)}, "
                    f"but the reference's has {list(arrays[name].shape)}"
                )
        return arrays

    def close(self) -> None:
        while self._children:
            self._children.popitem()[1].close()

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
