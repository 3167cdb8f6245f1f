"""Where we reach into a library or depend on the system, and what happens when that differs."""

import subprocess
import sys
import threading
from types import SimpleNamespace

import pytest

from wgslbuild.base import writing
from wgslbuild.editing.live.events import Events

_LOAD_WGPU = """
import sys, cffi
from wgslbuild.building.engines.quick_cffi import parse_only_mentioned_typedefs
if sys.argv[1] == "unknown":
    cffi.__version_info__ = (99, 0, 0)
patched = parse_only_mentioned_typedefs()
from wgpu.backends.wgpu_native._ffi import ffi
import cffi.cparser
print(patched, cffi.cparser.Parser._parse.__module__, ffi.sizeof("WGPUBindGroupEntry[2]"))
"""


def test_wgpu_loads_alike_with_a_cffi_that_we_patch_and_one_that_we_leave():
    def load(version):
        command = [sys.executable, "-c", _LOAD_WGPU, version]
        return subprocess.run(command, check=True, capture_output=True, text=True).stdout.split()

    pinned, unknown = load("pinned"), load("unknown")
    assert pinned[:2] == ["True", "wgslbuild.building.engines.quick_cffi"]
    assert unknown == ["False", "cffi.cparser", pinned[2]]


@pytest.mark.parametrize("platform", ["linux", "win32"])
def test_a_folder_is_held_by_one_at_a_time(tmp_path, monkeypatch, platform):
    """The branch for Windows runs here on filelock's implementation for this system."""
    monkeypatch.setattr(writing, "sys", SimpleNamespace(platform=platform))
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    (folder := tmp_path / "out").mkdir()
    entered = threading.Event()

    def enter():
        with writing.folder_lock(str(folder)):
            entered.set()

    other = threading.Thread(target=enter)
    with writing.folder_lock(str(folder)):
        other.start()
        assert not entered.wait(0.2)
    other.join(60)
    assert entered.is_set() and list(folder.iterdir()) == []


def test_watching_starts_without_watchdogs_private_setting(monkeypatch):
    from watchdog.observers.inotify_move_event_grouper import InotifyMoveEventGrouper as grouper

    delay = grouper.delay  # raises if the pinned watchdog no longer has the setting
    monkeypatch.setattr(grouper, "delay", delay + 1)
    with monkeypatch.context() as without:
        without.setitem(sys.modules, grouper.__module__, None)
        Events(lambda: None).close()
    assert grouper.delay == delay + 1
    Events(lambda: None).close()
    assert grouper.delay == 0
