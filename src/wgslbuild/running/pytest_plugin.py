"""The `run_kernel` fixture. pytest loads this in every run, so it imports the rest only on use."""

import contextlib
import warnings
from collections.abc import Iterator
from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from wgslbuild.running.testing.fixture import KernelRunner

_ENGINES = "dawn", "naga", "sim"


def pytest_addoption(parser: pytest.Parser) -> None:
    group = parser.getgroup("wgslbuild")
    group.addoption(
        "--wgsl-engine",
        choices=("auto", *_ENGINES, "all"),
        default="auto",
        help="the engine that run_kernel uses (default: the first with an adapter, or else the "
        "simulator); all: run each test on each",
    )
    group.addoption("--wgsl-profile", metavar="NAME", help="hold the device to this profile")
    parser.addini("wgslbuild_project", "the wgslbuild project, from the root folder", default=".")


def pytest_generate_tests(metafunc: pytest.Metafunc) -> None:
    if metafunc.config.getoption("wgsl_engine") == "all" and "wgsl_engine" in metafunc.fixturenames:
        metafunc.parametrize("wgsl_engine", _ENGINES, indirect=True, scope="session")


@pytest.fixture(scope="session")
def wgsl_engine(request: pytest.FixtureRequest) -> str:
    """The engine of `run_kernel`."""
    return str(getattr(request, "param", request.config.getoption("wgsl_engine")))


@pytest.fixture(scope="session")
def run_kernel(pytestconfig: pytest.Config, wgsl_engine: str) -> Iterator["KernelRunner"]:
    """Run a kernel of the wgslbuild project on numpy arrays, by binding name."""
    from wgslbuild.running.testing.fixture import KernelRunner

    def notify(warning: Warning) -> None:
        message = warnings.WarningMessage(warning, type(warning), "run_kernel", 0)
        pytestconfig.hook.pytest_warning_recorded.call_historic(
            kwargs={"warning_message": message, "when": "runtest", "nodeid": "", "location": None}
        )

    runner = KernelRunner(
        pytestconfig.rootpath / pytestconfig.getini("wgslbuild_project"),
        wgsl_engine,
        pytestconfig.getoption("wgsl_profile"),
        notify,
    )
    with contextlib.closing(runner):
        yield runner
