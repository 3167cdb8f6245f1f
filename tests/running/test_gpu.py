"""The device's child process."""

import contextlib
import subprocess
import sys

import psutil
import pytest

import needs
from support.device_operators import ENGINE
from wgslbuild.running.gpu import Gpu
from wgslbuild.running.protocol import DeviceFault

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
        assert gpu.run(job(), inputs) == {"y": b"\6\0\0\0"}

        (child,) = set(psutil.Process().children()) - before
        child.kill()
        with pytest.raises(DeviceFault, match="the device crashed"):
            gpu.run(job(), inputs)
        assert gpu.run(job(), inputs) == {"y": b"\6\0\0\0"}
    assert set(psutil.Process().children()) <= before


# No adapter that tests can count on lacks timestamps or loses itself, so this arranges both.
IN_THE_CHILD = """
import ast, os, sys, types
from wgslbuild.running.worker import adapter, main
opened, job = adapter.OpenDevice(sys.argv[1]), ast.literal_eval(sys.argv[2])
worker = main._Worker(types.SimpleNamespace(send=lambda _: None), opened)

opened.has_timestamps = False
_, (seconds, clock) = worker.answer(job, {"y": b""}, 0.01)
print(clock, len(seconds) >= 3, min(seconds) > 0)

opened._native.lib.wgpuDeviceDestroy(opened.device._internal)
print(worker.answer(job, None, None)[1])
job["pipelines"][0]["code"] += "// not compiled yet"
print(worker.answer(job, None, None)[1], flush=True)
os._exit(0)
"""


def test_the_hosts_clock_stands_in_for_timestamps_and_a_lost_device_is_told_from_a_bad_job():
    needs.adapter()
    command = [sys.executable, "-c", IN_THE_CHILD, ENGINE, repr(job())]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.stdout.split() == ["wall", "True", "True", "lost", "lost"], done.stderr
