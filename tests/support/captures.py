"""Hosts to record, and captures written call by call."""

import shutil
from pathlib import Path

import needs
from wgslbuild.running.capture.folder import MAX_BYTES, MAX_LOG_BYTES
from wgslbuild.running.capture.recording.destination import new_capture
from wgslbuild.running.capture.recording.hooks.writer import Log

HOSTS = Path(__file__).parent.parent / "capture/hosts"
STREAM_RESULT = [192 * x + 0.5 for x in (0, 0, 103, 104, 4, 50, 50, *range(7, 16))]


def page(workspace, script, name="index.html"):
    needs.program("chromium", "chromium")
    shutil.copytree(HOSTS, workspace.root, dirs_exist_ok=True)
    imports = 'import { MAIN, U, X, floats, open } from "./gpu.js";'
    workspace.write(name, f'<!doctype html><script type="module">{imports}\n{script}</script>')
    return name


def findings(result):
    """The severity and code of each, by its module's label."""
    found = {}
    for each in result.diagnostics + result.report["notes"]:
        found.setdefault(each.get("kernel"), set()).add((each["severity"], each["code"]))
    return found


class Calls:
    """Writes the log that a host's calls would give. Objects are `{"$": number}`."""

    def __init__(self, log):
        self.log, self.count = log, 0
        self.call("queue", {})

    def call(self, name, *args, on=None, data=None, **members):
        self.count += 1
        call = {"call": name, "on": on and on["$"], "args": args, "gives": self.count, **members}
        self.log.write(call, data)
        return {"$": self.count}

    def buffer(self, contents):
        """`contents` is an array, or a size."""
        made = self.call("createBuffer", {"size": getattr(contents, "nbytes", contents)})
        if not isinstance(contents, int):
            self.write(made, 0, contents)
        return made

    def write(self, buffer, offset, array):
        self.call("writeBuffer", buffer, offset, data=array.tobytes())

    def read(self, buffer, array):
        self.call("read", 0, on=buffer, data=array.tobytes())

    def pipeline(self, code, label=""):
        module = self.call("createShaderModule", {"label": label}, data=code.encode())
        return self.call("createComputePipeline", {"layout": "auto", "compute": {"module": module}})

    def encode(self, name, *args):
        encoder = self.call("createCommandEncoder")
        self.call(name, *args, on=encoder)
        self.call("submit", [self.call("finish", on=encoder)])

    def dispatch(self, pipeline, buffers, *counts):
        entries = [{"binding": n, "resource": {"buffer": b}} for n, b in enumerate(buffers)]
        compute = self.call("beginComputePass", on=(encoder := self.call("createCommandEncoder")))
        self.call("setPipeline", pipeline, on=compute)
        self.call("setBindGroup", 0, self.call("createBindGroup", {"entries": entries}), on=compute)
        self.call("dispatchWorkgroups", *counts or [1], on=compute)
        self.call("submit", [self.call("finish", on=encoder)])


def write_capture(path, make_calls):
    with new_capture(str(path), None) as folder:
        make_calls(Calls(log := Log(folder, MAX_BYTES, MAX_LOG_BYTES)))
        log.close()
    return path
