"""A project in a temporary folder: write files, run the real command, read what came out."""

import json
import os
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

import wgslbuild.building.workspace
from wgslbuild.base.codes import CODES
from wgslbuild.inputs.project.options import Options

COMMAND = [sys.executable, "-m", "wgslbuild"]

# Hides every Vulkan and EGL driver, which leaves naga with no adapter.
NO_ADAPTER = {
    "VK_DRIVER_FILES": "/nonexistent",
    "VK_ICD_FILENAMES": "/nonexistent",
    "WGPU_BACKEND_TYPE": "Vulkan",
}


def kernel(value="1.0", entry="main", size=64):
    """A valid kernel of five lines. `value` is on line 4."""
    return (
        "@group(0) @binding(0) var<storage, read_write> data: array<f32>;\n"
        f"@compute @workgroup_size({size})\n"
        f"fn {entry}(@builtin(global_invocation_id) id: vec3<u32>) {{\n"
        f"  data[id.x] = {value};\n"
        "}\n"
    )


def tree(folder):
    """Every file's bytes, by its path under the folder."""
    paths = sorted(path for path in Path(folder).rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


@dataclass
class Result:
    status: int
    out: str
    err: str

    @property
    def report(self):
        return json.loads(self.out)

    @property
    def counts(self):
        return self.report["counts"]

    @property
    def diagnostics(self):
        found = self.report["diagnostics"]
        assert {each["code"] for each in found + self.report["notes"]} <= CODES.keys()
        return found

    @property
    def codes(self):
        return [each["code"] for each in self.diagnostics]


class Workspace:
    def __init__(self, root):
        self.root = Path(root)
        self.root.mkdir(parents=True, exist_ok=True)

    def write(self, name, content):
        path = self.root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    def read(self, name):
        return (self.root / name).read_bytes().decode()

    def json(self, name):
        return json.loads(self.read(name))

    def run(self, *arguments, env=None, **options):
        done = subprocess.run(
            [*COMMAND, *map(str, arguments)],
            cwd=self.root,
            env={**os.environ, "PYTHONIOENCODING": "utf-8", **(env or {})},
            capture_output=True,
            timeout=300,
            **options,
        )
        result = Result(done.returncode, done.stdout.decode(), done.stderr.decode())
        assert "Traceback" not in result.err, result.err
        return result

    def build(self, *arguments, engine="dawn", **options):
        return self.run("build", "--json", "--engine", engine, *arguments, **options)

    def open(self, disk=None, **options):
        """The project in this process, where results and engines last from build to build."""
        return wgslbuild.building.workspace.Workspace(self.options(**options), disk=disk)

    def options(self, **options):
        return Options(project=str(self.root), **{"engine": "dawn", **options})

    def outputs(self):
        return {
            f"{folder}/{name}": data
            for folder in ("out", "digests")
            for name, data in tree(self.root / folder).items()
        }

    def clean_outputs(self, *arguments):
        """What a build from nothing gives for the same sources, in another folder."""
        copy = self.root.with_name(self.root.name + " clean")
        shutil.rmtree(copy, ignore_errors=True)
        generated = shutil.ignore_patterns("out", "digests", ".wgslbuild")
        shutil.copytree(self.root, copy, ignore=generated, ignore_dangling_symlinks=True)
        clean = Workspace(copy)
        result = clean.build(*arguments)
        assert result.status == 0, result.out
        return clean.outputs()
