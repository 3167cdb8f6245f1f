"""The real compilers as oracles for reflection, each in a child process of its own."""

import os
import re

from wgslbuild.base.child import Child

COMPUTE_STAGE = 4


class Oracle:
    """Calls a method of `_Device` in the child."""

    def __init__(self, package):
        environment = {"ORACLE": package}
        if package == "wgpudawn":
            environment["WGPU_BACKEND_TYPE"] = "Null"
        self._child = Child(__name__, environment)

    def __getattr__(self, method):
        def call(*arguments):
            self._child.send((method, arguments))
            return self._child.receive(120)

        return call

    def close(self):
        self._child.close()


def layout_entry(binding):
    if "layout" in binding:
        ((kind, members),) = binding["layout"].items()
    else:
        kind, members = "buffer", {"type": binding["type"], "minBindingSize": binding["minSize"]}

    def snake(name):
        return re.sub("[A-Z]", lambda letter: "_" + letter[0].lower(), name)

    members = {snake(name): value for name, value in members.items()}
    return {"binding": binding["binding"], "visibility": COMPUTE_STAGE, snake(kind): members}


def groups_of(bindings):
    return [[layout_entry(each) for each in bindings if each["group"] == g] for g in range(2)]


def number_in(message, before):
    found = re.search(re.escape(before) + r" \((\d+)", message or "")
    assert found, message
    return int(found[1])


class _Device:
    def __init__(self, package):
        self._api = __import__(package)
        adapter = self._api.gpu.request_adapter_sync()
        wanted = {"shader-f16", "subgroups", "texture-formats-tier1", "texture-formats-tier2"}
        self._device = adapter.request_device_sync(required_features=wanted & adapter.features)

    def module_error(self, code):
        try:
            self._device.create_shader_module(code=code)
        except self._api.GPUError as error:
            return str(error)
        return None

    def pipeline_error(self, code, entry, constants, groups=None, features=None):
        """`groups` lists each bind group's layout entries; without it the layout is automatic."""
        device = self._device
        if features is not None:
            adapter = self._api.gpu.request_adapter_sync()
            device = adapter.request_device_sync(required_features=features)
        try:
            layout = "auto"
            if groups is not None:
                layouts = [device.create_bind_group_layout(entries=group) for group in groups]
                layout = device.create_pipeline_layout(bind_group_layouts=layouts)
            module = device.create_shader_module(code=code)
            stage = {"module": module, "entry_point": entry, "constants": constants}
            device.create_compute_pipeline(layout=layout, compute=stage)
        except self._api.GPUError as error:
            return str(error)
        return None

    def run(self, code, size):
        """The bytes that `main` leaves in a zeroed storage buffer at binding 0."""
        device = self._device
        module = device.create_shader_module(code=code)
        pipeline = device.create_compute_pipeline(layout="auto", compute={"module": module})
        buffer = device.create_buffer(size=size, usage="STORAGE|COPY_SRC")
        group = device.create_bind_group(
            layout=pipeline.get_bind_group_layout(0),
            entries=[{"binding": 0, "resource": {"buffer": buffer}}],
        )
        encoder = device.create_command_encoder()
        compute = encoder.begin_compute_pass()
        compute.set_pipeline(pipeline)
        compute.set_bind_group(0, group)
        compute.dispatch_workgroups(1)
        compute.end()
        device.queue.submit([encoder.finish()])
        return bytes(device.queue.read_buffer(buffer))


def serve(channel):
    device = _Device(os.environ["ORACLE"])
    for method, arguments in channel:
        channel.send(getattr(device, method)(*arguments))
