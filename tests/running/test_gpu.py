"""The device's child process."""

import contextlib
import pickle
import struct
import subprocess
import sys
from dataclasses import replace

import psutil
import pytest

import needs
from support.device_operators import ENGINE, shared_gpu
from wgslbuild.running.executors.adapter.device import vendor_of
from wgslbuild.running.executors.executor import Executor
from wgslbuild.running.executors.protocol import DeviceFault
from wgslbuild.webgpu.program import (
    Buffer,
    BufferRange,
    Clear,
    Copy,
    Data,
    Dispatch,
    Garbage,
    Module,
    Pipeline,
    Program,
    Slot,
    Submit,
    Unwritten,
    Write,
    Zeros,
)

ADD_ONE = """
enable subgroups;
@group(0) @binding(0) var<storage, read_write> y: u32;
@compute @workgroup_size(1) fn main() { y += subgroupAdd(1u); }
"""


def job(workgroups=1, code=ADD_ONE):
    pipeline = Pipeline(0, "main", (Slot(0, 0, "storage"),))
    dispatch = Dispatch(0, (BufferRange("y", 0, 4),), (workgroups, 1, 1))
    return Program((Module(code),), (pipeline,), {"y": Buffer(4, Data("y"))}, (dispatch,), ("y",))


def test_a_programs_digest_covers_its_work_and_data_but_not_its_labels():
    program = job()
    starts = Data("other"), Zeros(), Garbage(b"\1", 4), Unwritten(b"\1", 4), Unwritten(b"\2", 4)
    others = [job(workgroups=2), job(code=ADD_ONE + " "), replace(program, outputs=())]
    others += (program.starting_with({"y": start}) for start in starts)
    assert len({each.digest for each in (program, *others)}) == 9
    assert replace(program, modules=(Module(ADD_ONE, "a label"),)).digest == program.digest


def test_commands_run_in_order_with_groups_offsets_and_indirect_counts():
    code = """@group(2) @binding(1) var<storage, read_write> y: array<u32>;
    @compute @workgroup_size(1) fn main(@builtin(workgroup_id) id: vec3u) { y[id.x] += 1; }"""
    counts, tail = BufferRange("counts", 4, 12), BufferRange("y", 256, 16)
    commands = (
        Write(counts, Data("three")),
        Dispatch(0, (tail,), counts),
        Write(counts, Data("two")),
        Submit(),
        Dispatch(0, (tail,), counts),
        Copy(tail, BufferRange("z", 0, 16)),
        Clear(BufferRange("z", 0, 4)),
    )
    resources = {"counts": Buffer(16), "y": Buffer(272), "z": Buffer(16)}
    pipeline = Pipeline(0, "main", (Slot(2, 1, "storage"),))
    program = Program((Module(code),), (pipeline,), resources, commands, ("z",))
    blobs = {"three": struct.pack("<3I", 3, 1, 1), "two": struct.pack("<3I", 2, 1, 1)}
    assert struct.unpack("<4I", shared_gpu(None).run(program, blobs).outputs["z"]) == (0, 2, 1, 0)


def test_a_refused_job_or_a_dead_process_costs_that_job_alone():
    needs.adapter()
    inputs, before = {"y": b"\5"}, set(psutil.Process().children())
    with contextlib.closing(Executor(ENGINE, timeout=120)) as gpu:
        assert gpu.run(job(), inputs).outputs == {"y": b"\6\0\0\0"}
        with pytest.raises(DeviceFault) as refused:
            gpu.run(job(workgroups=2**32 - 1), inputs)
        assert refused.value.kind == "invalid"
        assert gpu.run(job(), inputs).outputs == {"y": b"\6\0\0\0"}

        (child,) = set(psutil.Process().children()) - before
        child.kill()
        with pytest.raises(DeviceFault, match="the device crashed"):
            gpu.run(job(), inputs)
        assert gpu.run(job(), inputs).outputs == {"y": b"\6\0\0\0"}
    assert set(psutil.Process().children()) <= before


# No adapter that tests can count on lacks timestamps or loses itself, so this arranges both.
IN_THE_CHILD = """
import os, pickle, sys
from wgslbuild.running.executors.adapter.device import OpenDevice
from wgslbuild.running.executors.adapter.worker import AdapterBackend
programs = [pickle.loads(bytes.fromhex(text)) for text in sys.argv[2:]]
backend = AdapterBackend(opened := OpenDevice(sys.argv[1]), lambda: None)

opened.has_timestamps = False
seconds, clock = backend.time(programs[0], {"y": b""}, 0.01)
print(clock, len(seconds) >= 3, min(seconds) > 0)

opened._native.lib.wgpuDeviceDestroy(opened.device._internal)
for program in programs:
    try:
        backend.run(program, {"y": b""}, {})
    except Exception as error:
        print(backend.explain(error).kind, flush=True)
os._exit(0)
"""


def test_the_hosts_clock_stands_in_for_timestamps_and_a_lost_device_is_told_from_a_bad_job():
    needs.adapter()
    jobs = (pickle.dumps(job(code=ADD_ONE + end)).hex() for end in ("", "// not compiled yet"))
    command = [sys.executable, "-c", IN_THE_CHILD, ENGINE, *jobs]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    assert done.stdout.split() == ["wall", "True", "True", "lost", "lost"], done.stderr


@pytest.mark.parametrize(
    ("number", "device", "vendor"),
    [
        (0x10DE, "H100", "nvidia"),
        (0, "Apple M2", "apple"),
        (0, "Intel(R) UHD", "intel"),
        (0, "", ""),
    ],
)
def test_the_vendor_of_an_adapter_that_may_report_none(number, device, vendor):
    assert vendor_of({"vendor_id": number, "vendor": "", "device": device}) == vendor
