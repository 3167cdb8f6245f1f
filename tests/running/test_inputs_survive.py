"""No flag that names an output overwrites a file that the run read, in any of its processes."""

import compileall
import io
import os

import numpy as np
import pytest

import needs
from support.workspace import kernel

CONFIG = 'kernel.k = { template = "k.jinja", matrix.n = [1, 2], cases = "cases/k.py" }'
CASE = """from pathlib import Path
import numpy as np
import helper

def test_one():
    y = np.load(Path(__file__).with_name("data.npz"))
    return {"workgroups": 1, "expected": {"y": y * helper.SCALE}}
"""
WGSL = """@group(0) @binding(0) var<storage, read_write> y: array<f32>;
@compute @workgroup_size(1) fn main() { y[0] = {{ n }}.0 / {{ n }}.0; }"""
TEST = ("test", "--engine", "sim")


@pytest.mark.parametrize(
    ("command", "victim"),
    [
        ((*TEST, "--lcov"), "cases/k.py"),
        ((*TEST, "--lcov"), "cases/helper.py"),
        (
            ("run", "k_1.wgsl", "--case", "cases/k.py", "--engine", "sim", "--dump"),
            "cases/data.npz",
        ),
        (("bench", "--seconds", "0.01", "--plot"), "cases/helper.py"),
        (("build", "--engine", "dawn", "--lcov"), "templates/part.jinja"),
        (("report", "--engine", "dawn", "--to"), "another name"),
    ],
)
def test_it_is_refused(workspace, command, victim):
    if command[0] == "bench":
        needs.adapter()
    np.save(data := io.BytesIO(), np.ones(1))
    files = {"wgslbuild.toml": CONFIG, "cases/k.py": CASE, "cases/helper.py": "SCALE = 1"}
    files |= {"cases/data.npz": data.getvalue(), "templates/part.jinja": WGSL}
    files |= {"templates/k.jinja": '{% include "part.jinja" %}', "kernels/a.wgsl": kernel()}
    for name, content in files.items():
        workspace.write(name, content)
    compileall.compile_file(workspace.root / "cases/helper.py", quiet=1)
    os.link(workspace.root / "kernels/a.wgsl", workspace.root / "another name")
    before = (workspace.root / victim).read_bytes()
    assert workspace.build().status == 0  # a warm run reads less
    result = workspace.run(*command, victim)
    assert result.status and "would overwrite this input" in result.err, result.err
    assert (workspace.root / victim).read_bytes() == before
