import pytest

import needs
from support.device_operators import ENGINE, shared_gpu


@pytest.fixture
def on_device(workspace):
    """Runs `test` or `bench` in the workspace, on a real adapter."""
    needs.adapter()

    def run(command, *arguments, json=True, **options):
        flags = ["--engine", ENGINE, "-j", "1", *["--json"] * json]
        return workspace.run(command, *flags, *arguments, **options)

    return run


@pytest.fixture
def software_adapter():
    """A kernel that never ends can take a real GPU down with it, and the desktop too."""
    if not shared_gpu(None).open()["device"]["adapterInfo"]["isFallbackAdapter"]:
        pytest.skip("hangs a kernel, which is safe only on a software adapter")
