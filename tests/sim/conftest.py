import contextlib

import pytest

import needs
from support.simulation import as_arrays, make_program
from wgslbuild.running.executors.executor import Executor


@pytest.fixture(scope="session")
def gpu():
    needs.adapter()
    with contextlib.closing(Executor("naga")) as opened:
        yield opened


@pytest.fixture
def on_adapter(gpu):
    def run(wgsl, buffers, workgroups=1):
        return as_arrays(gpu.run(*make_program(wgsl, buffers, workgroups)).outputs, buffers)

    return run
