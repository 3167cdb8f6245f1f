import contextlib

import pytest

from support.live_watcher import Watcher
from support.workspace import kernel


@pytest.fixture
def project(workspace):
    workspace.write("kernels/a.wgsl", kernel("1.0"))
    workspace.write("kernels/b.wgsl", kernel("2.0"))
    return workspace


@pytest.fixture
def watch(workspace):
    """Starts a watcher on the workspace and waits for its first report."""
    with contextlib.ExitStack() as stack:

        def start(*arguments, **options):
            watcher = Watcher(workspace, *arguments, **options)
            stack.callback(watcher.stop)
            return watcher

        yield start
