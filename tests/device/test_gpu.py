"""The device's child process."""

import contextlib
import subprocess
import sys

import psutil
import pytest

import needs
from support.device_operators import ENGINE
from wgslbuild.device.gpu import Gpu
from wgslbuild.device.protocol import DeviceFault

ADD_ONE = """
enable subgroups;
@group(0) @binding(0) var<storage, read_write> y: u32;
@compute @workgroup_size(1) fn main() { y += subgroupAdd(1u); }
"""


def job(workgroups=1):
    dispatch = {"pipeline": 0, "resources": [("y", 0, 4)], "submit": False}
    return {
        "buffers": {"y": {"size": 4, "fill": None, "clear": False}},
        "pipelines": [
            {"code": ADD_ONE, "entry": "main", "constants": {}, "layout": [(0, 0, "storage")]}
        ],
        "dispatches": [{**dispatch, "workgroups": (workgroups, 1, 1)}],
        "outputs": ["y"],
    }


def test_a_refused_job_or_a_dead_process_costs_that_job_alone():
    needs.adapter()
    inputs, before = {"y": b"\5"}, set(psutil.Process().children())
    with contextlib.closing(Gpu(ENGINE, timeout=120)) as gpu:
        assert gpu.run(job(), inputs) == {"y": b"\6\0\0\0"}
        with pytest.raises(DeviceFault) as refused:
            gpu.run(job(workgroups=2**32 - 1), inputs)
        assert refused.value.kind == "invalid"

        (child,) = set(psutil.Process().children()) - before
        child.kill()
        with pytest.raises(DeviceFault, match="the device crashed"):
            gpu.run(job(), inputs)
        assert gpu.run(job(), inputs) == {"y": b"\6\0\0\0"}
    assert set(psutil.Process().children()) <= before


WITHOUT_TIMESTAMPS = """
import ast, os, sys
from wgslbuild.device.worker import adapter, program, timing
opened = adapter.OpenDevice(sys.argv[1])
opened.has_timestamps = False
ready = program.Program(opened, ast.literal_eval(sys.argv[2]), lambda: None)
ready.prepare(program.Pipelines(opened), {"y": b""})
measured = timing.measure(opened, ready, 1, 0.01)
print(measured.clock, len(measured.seconds) >= 3, min(measured.seconds) > 0, flush=True)
os._exit(0)
"""


def test_with_no_timestamp_queries_the_host_does_the_timing():
    needs.adapter()
    command = [sys.executable, "-c", WITHOUT_TIMESTAMPS, ENGINE, repr(job())]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.stdout.split() == ["wall", "True", "True"], done.stderr
