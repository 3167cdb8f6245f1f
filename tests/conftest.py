import os
from collections import defaultdict
from pathlib import Path

import pytest

from support.workspace import Workspace

# Tests start the command hundreds of times; each start would otherwise compile it again.
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
# As in this process, so that what a later Python removes is noticed now.
os.environ["PYTHONWARNINGS"] = "error::DeprecationWarning,error::PendingDeprecationWarning"
for name in ("FORCE_COLOR", "NO_COLOR", "GITHUB_ACTIONS", "SOURCE_DATE_EPOCH"):
    os.environ.pop(name, None)

SLOW = Path(__file__).with_name("slow.txt")
_SLOW_SECONDS_EACH, _SLOW_SECONDS_IN_ALL = 0.2, 1
_seconds = defaultdict(lambda: defaultdict(float))


def pytest_addoption(parser):
    parser.addoption("--quick", action="store_true", help=f"leave out the tests in {SLOW.name}")
    parser.addoption("--list-slow", action="store_true", help=f"write {SLOW.name} from this run")


def _function_of(test):
    return test.nodeid.partition("[")[0]


def pytest_collection_modifyitems(config, items):
    if config.option.quick:
        slow = set(SLOW.read_text(encoding="utf-8").splitlines())
        config.hook.pytest_deselected(items=[item for item in items if _function_of(item) in slow])
        items[:] = [item for item in items if _function_of(item) not in slow]


def pytest_runtest_logreport(report):
    _seconds[_function_of(report)][report.nodeid] += report.duration


def pytest_terminal_summary(config):
    if config.option.list_slow:
        slow = [
            function
            for function, each in sorted(_seconds.items())
            if sum(each.values()) > min(_SLOW_SECONDS_EACH * len(each), _SLOW_SECONDS_IN_ALL)
        ]
        SLOW.write_text("".join(f"{name}\n" for name in slow), encoding="utf-8", newline="\n")


@pytest.fixture
def workspace(tmp_path):
    """An empty project. The space and accent in its path are on purpose."""
    return Workspace(tmp_path / "my projéct")
