"""Starts the recorder in a Python program, as soon as that loads a backend of wgpu-py."""

import importlib.machinery
import importlib.util
import os
import sys
from types import ModuleType
from typing import Any

_HERE = os.path.dirname(__file__)
_BACKENDS = ("wgpu.backends.wgpu_native._api", "wgpudawn.backends.dawn._api")


def _run(spec: Any) -> ModuleType:
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def _sibling(name: str) -> ModuleType:
    path = os.path.join(_HERE, f"{name}.py")
    return _run(importlib.util.spec_from_file_location(f"_wgslbuild_{name}", path))


class _Finder:
    def find_spec(self, name: str, path: Any, target: Any = None) -> Any:
        spec: Any = name in _BACKENDS and importlib.machinery.PathFinder.find_spec(name, path)
        if not spec:
            return None
        execute = spec.loader.exec_module

        def execute_and_record(api: ModuleType) -> None:
            execute(api)
            _sibling("recorder").record(api, _sibling("writer"), _sibling("drawn"))

        spec.loader.exec_module = execute_and_record
        return spec


sys.meta_path.insert(0, _Finder())
# The program must see neither our folder nor the absence of its own sitecustomize.
sys.path[:] = [entry for entry in sys.path if entry != _HERE]
if hidden := importlib.machinery.PathFinder.find_spec("sitecustomize"):
    sys.modules["sitecustomize"] = _run(hidden)
