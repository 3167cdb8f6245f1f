"""Reading a capture, with no engine: where its bytes come from, and what damage does."""

import contextlib
import json
import random
import shutil
import sys

import numpy as np
import pytest

from support.captures import write_capture
from support.workspace import kernel
from wgslbuild.base.diagnostics import ConfigError, InputError
from wgslbuild.language.wgsl.reinterpreting import is_used_as_declared
from wgslbuild.running.capture.checking import host_types, sampling, wording
from wgslbuild.running.capture.contents import Flow, assemble
from wgslbuild.running.capture.folder import Folder
from wgslbuild.running.capture.reader import read_recording
from wgslbuild.running.capture.shaders import Shaders
from wgslbuild.running.capture.steps import DeviceError

READER = "@group(0) @binding(0) var<storage> x: array<u32>;\n"
READER += "@compute @workgroup_size(1) fn main() { _ = x[0]; }"


def read(workspace, name="c"):
    with workspace.open() as opened:
        opened.begin()
        folder = Folder(str(workspace.root / name))
        recording = read_recording(folder, Shaders(opened, folder))
    return folder, recording, Flow(recording)


def simple(host):
    data = host.buffer(np.arange(64, dtype="f4"))
    host.encode("clearBuffer", data, 4, 8)
    host.encode("copyBufferToBuffer", host.buffer(16), 0, data, 16, 16)
    host.dispatch(host.pipeline(kernel()), [data])
    host.read(data, np.ones(64, "f4"))


@pytest.mark.parametrize("seed", range(5))
def test_a_dispatch_is_given_what_writes_copies_and_clears_left(workspace, seed):
    rng, models, expected = random.Random(seed), np.zeros((2, 32), "u4"), []

    def calls(host):
        pipeline, buffers = host.pipeline(READER), [host.buffer(128), host.buffer(128)]
        for step in range(60):
            size, into = rng.randrange(12), rng.randrange(2)
            start, at = rng.randrange(20), rng.randrange(20)
            target = models[into, at : at + size]
            if (kind := rng.randrange(3)) == 0:
                target[:] = np.arange(size) + 100 * step
                host.write(buffers[into], 4 * at, target)
            elif kind == 1:
                target[:] = models[1 - into, start : start + size]
                ends = buffers[1 - into], 4 * start, buffers[into], 4 * at
                host.encode("copyBufferToBuffer", *ends, 4 * size)
            else:
                target[:] = 0
                host.encode("clearBuffer", buffers[into], 4 * at, 4 * size)
            host.dispatch(pipeline, [buffers[into]])
            expected.append(models[into].tobytes())

    write_capture(workspace.root / "c", calls)
    folder, _, flow = read(workspace)
    assert [assemble(inputs[0], 128, folder, {}) for inputs in flow.inputs.values()] == expected


def test_a_dispatch_that_the_device_would_refuse_is_counted_but_not_run(workspace):
    def calls(host):
        pipeline = host.pipeline(kernel())
        for buffers in ([], [host.buffer(0)], [{"$": 999}], [host.buffer(256)]):
            host.dispatch(pipeline, buffers)

    write_capture(workspace.root / "c", calls)
    _, recording, flow = read(workspace)
    assert (list(recording.left_out), [one.number for one in flow.inputs]) == ([0, 1, 2], [3])


@pytest.mark.parametrize("uncaught", ["too small", "probe 0", "[Invalid Buffer] is invalid"])
def test_errors_that_were_caught_do_not_hide_one_that_was_not(uncaught):
    caught = [DeviceError(f"probe {n}", True, ()) for n in range(9)]
    found = wording.device_errors([*caught, DeviceError(uncaught, False, ()), *caught])
    assert [f.message for f in found if f.severity == "error"] == [f"the device said: {uncaught}"]


def test_a_new_recording_replaces_an_old_one_but_no_file_of_the_users(workspace):
    capture = write_capture(write_capture(workspace.root / "c", simple), simple)
    assert len(list((capture / "calls").iterdir())) == 1
    workspace.write("c/shaders/fixed.wgsl", "mine")
    with pytest.raises(ConfigError, match="no part of the capture"):
        write_capture(capture, simple)
    assert (capture / "shaders/fixed.wgsl").read_text() == "mine"


def only(folder):
    return min(folder.iterdir())


def link_outside(path):
    shutil.move(path, outside := path.parent.parent.parent / "outside")
    path.symlink_to(outside)


def edit_log(capture, old, new):
    """As in a capture that has no hashes of its logs."""
    (capture / "capture.json").write_text('{"format": 1, "kind": "wgslbuild capture"}')
    log = only(capture / "calls")
    log.write_text(log.read_text().replace(old, new, 1))


DAMAGE = {
    "format 2": lambda c: (c / "capture.json").write_text('{"format": 2}'),
    "cannot read it": lambda c: (c / "capture.json").unlink(),
    "is missing": lambda c: only(c / "calls").unlink(),
    "changed or cut short": lambda c: only(c / "calls").write_text('{"call": "submit"}\n'),
    "does not have its hash": lambda c: only(c / "data").write_bytes(b"four"),
    "No such file|cannot find": lambda c: only(c / "data").unlink(),
    "shader has been changed": lambda c: only(c / "shaders").write_text(kernel("2.0")),
    "no hash": lambda c: edit_log(c, '"data":"', '"data":"../../'),
    "no call": lambda c: edit_log(c, "\n", "\n[[[\n"),
    **({} if sys.platform == "win32" else {"a link": lambda c: link_outside(only(c / "data"))}),
}


@pytest.mark.parametrize("words", DAMAGE)
def test_damage_is_an_error_that_says_what_is_wrong(workspace, words):
    DAMAGE[words](write_capture(workspace.root / "c", simple))
    with pytest.raises(InputError, match=words):
        read(workspace)


def test_line_ends_that_git_changed_are_no_damage(workspace):
    capture = write_capture(workspace.root / "c", simple)
    digest = read(workspace)[1].digest
    for path in (only(capture / "calls"), only(capture / "shaders"), capture / "capture.json"):
        path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))
    assert read(workspace)[1].digest == digest


def test_any_value_anywhere_in_a_log_is_read_or_refused(workspace):
    capture, rng = write_capture(workspace.root / "c", simple), random.Random(0)
    edit_log(capture, "", "")
    lines = only(capture / "calls").read_text().splitlines()
    values = None, -4, 3, 2**60, 1e400, "text", [], [[]], {}, {"$": 2}, {"$": []}, True

    def changed(value):
        if not (isinstance(value, dict | list) and value and rng.random() < 0.9):
            return rng.choice(values)
        key = rng.choice(list(value) if isinstance(value, dict) else range(len(value)))
        value[key] = changed(value[key])
        return value

    readable = 0
    for _ in range(300):
        at = rng.randrange(len(lines))
        mutated = [*lines[:at], json.dumps(changed(json.loads(lines[at]))), *lines[at + 1 :], ""]
        only(capture / "calls").write_text("\n".join(mutated))
        with contextlib.suppress(InputError):
            folder, recording, flow = read(workspace)
            sampling.choose(flow, folder, list(flow.inputs), 1)
            readable += bool(recording.digest)
    assert 100 < readable < 300


def test_a_project_inside_a_capture_is_not_run(workspace):
    write_capture(workspace.root, simple)
    command = json.dumps([sys.executable, "-c", "open('ran', 'w')"])
    workspace.write("wgslbuild.toml", f'[generator.g]\ncommand = {command}\ninputs = ["*.json"]')
    assert workspace.run("test", ".", "--engine", "sim").status == 0
    assert not {"ran", ".wgslbuild"} & {path.name for path in workspace.root.iterdir()}


@pytest.mark.parametrize(
    ("declared", "written", "array_type", "is_wrong"),
    [
        ("u4", np.float32([10000, 0.1, -3]), None, True),
        ("u4", np.float32([2**20, 1920 * 1080, 2**24]), None, True),
        ("u4", np.uint32([0x4B7C15A3]), None, False),
        ("u4", np.float32([1]), "Uint32Array", False),
        ("u4", np.random.default_rng(0).random(64, "f4"), "Float32Array", True),
        ("u4", np.random.default_rng(0).random(64, "f4"), None, False),
        ("u4", np.uint32([1500]), "Float32Array", False),
        ("u4", np.uint32([0xFF0000FF]), "Float32Array", False),
        ("f4", np.int32([3, -1]), "Int32Array", True),
        ("f4", np.int32([3]), "Float32Array", False),
        ("f4", np.float32([0.5]), "Uint32Array", False),
    ],
)
def test_which_values_show_a_wrong_type(declared, written, array_type, is_wrong):
    assert host_types._looks_wrong(written.view(declared), array_type).all() == is_wrong


@pytest.mark.parametrize(
    ("field", "body", "is_used"),
    [
        ("x", "y[i] = x[i] + 1;", True),
        ("x", "y[i] = z[x[i]];", True),
        ("x", "y[i] = x[to[i]];", False),
        ("x", "let bits = x[i]; y[i] = bitcast<f32>(bits);", False),
        (
            "x",
            "y[i] = as_float(x[i]); } fn as_float(v: u32) -> f32 { return bitcast<f32>(v);",
            False,
        ),
        ("p.n", "if i < p.n { y[i] = bitcast<f32>(p.bits); }", True),
    ],
)
def test_which_kernels_use_bits_as_their_declared_type(field, body, is_used):
    assert is_used_as_declared(f"fn main() {{ {body} }}", field) == is_used
