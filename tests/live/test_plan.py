"""Which folders are watched, and when a save counts as over."""

import contextlib
import os
import sys
import threading

import pytest
from watchdog.events import FileClosedEvent, FileCreatedEvent, FileModifiedEvent

from wgslbuild.editing.live.baseline import BuildBaseline, FileChange
from wgslbuild.editing.live.events import Events
from wgslbuild.editing.live.plan import make_plan
from wgslbuild.inputs.db.files import Files


def test_only_the_folders_on_the_way_to_an_input_are_watched(project):
    project.write("node_modules/large/index.js", "")
    root = os.path.realpath(project.root)
    kernels = os.path.join(root, "kernels")
    absent = os.path.join(root, "templates", "parts", "k.jinja")
    plan = make_plan(root, [os.path.join(kernels, "a.wgsl"), absent], [kernels])
    assert plan.names == {root: {"kernels", "templates"}, kernels: {"a.wgsl"}}
    assert plan.listed == {kernels}
    assert root in plan.anchors


def test_a_file_that_is_gone_or_empty_may_be_midway_through_a_save(project):
    files = Files(str(project.root))
    path = project.root / "kernels" / "a.wgsl"
    files.read(str(path))
    baseline = BuildBaseline(files.trace)
    path.touch()
    assert baseline.changes() == []
    for content, midway in ((b"other", False), (b"", True), (None, True)):
        path.unlink() if content is None else path.write_bytes(content)
        assert baseline.changes() == [FileChange(str(path), midway)]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells of closing")
def test_a_save_lasts_until_its_file_is_closed(project, monkeypatch):
    monkeypatch.setattr("wgslbuild.editing.live.events.time.monotonic", lambda: 100.0)
    kernels = os.path.realpath(project.root / "kernels")
    path = os.path.join(kernels, "a.wgsl")
    stirs = []
    events = Events(lambda: stirs.append(True))
    events.follow(make_plan(str(project.root), [path], [kernels]))
    events.dispatch(FileCreatedEvent(os.path.join(kernels, ".a.wgsl.swp")))
    events.dispatch(FileModifiedEvent(os.path.join(kernels, "build.log")))
    assert stirs == []
    events.dispatch(FileModifiedEvent(path))
    while_open = events.seconds_to_settle()
    events.dispatch(FileClosedEvent(path))
    assert events.seconds_to_settle() < 0.01 < while_open
    events.close()


def test_a_folder_is_not_taken_for_an_editors_backup(tmp_path):
    stirred = threading.Event()
    with contextlib.closing(Events(stirred.set)) as watching:
        watching.follow(make_plan(str(tmp_path), [], [str(tmp_path)]))
        (tmp_path / "old.bak").mkdir()
        assert stirred.wait(60)
