"""The `run_kernel` fixture. pytest loads this in every run, so it imports the rest only on use."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from wgslbuild.run.fixture import KernelRunner


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("wgslbuild")
    group.addoption(
        "--wgsl-engine",
        choices=("auto", "dawn", "naga"),
        default="auto",
        help="the engine that run_kernel uses (default: the first with an adapter)",
    )
    group.addoption("--wgsl-profile", metavar="NAME", help="hold the device to this profile")
    parser.addini("wgslbuild_project", "the wgslbuild project, from the root folder", default=".")


@pytest.fixture(scope="session")
def run_kernel(pytestconfig: pytest.Config) -> Iterator["KernelRunner"]:
    """Run a kernel of the wgslbuild project on numpy arrays, by binding name."""
    from wgslbuild.run.fixture import KernelRunner

    runner = KernelRunner(
        pytestconfig.rootpath / pytestconfig.getini("wgslbuild_project"),
        pytestconfig.getoption("wgsl_engine"),
        pytestconfig.getoption("wgsl_profile"),
    )
    with contextlib.closing(runner):
        yield runner
