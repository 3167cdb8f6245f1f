"""Every build says how many entries passed, failed and went unchecked."""

import os
import subprocess

import pytest

import needs
from support.workspace import kernel
from wgslbuild.cli.text import format_findings, format_summary
from wgslbuild.inputs.db import lookout
from wgslbuild.inputs.db.disk import Disk

HOST = f"const k = `{kernel()}`"


def build(workspace, files, disk=None, **options):
    for name, text in files.items():
        workspace.write(name, text)
    with workspace.open(disk, **options) as opened:
        return opened.update()


def unchecked(report):
    return {note.file: note.message for note in report.notes if note.code == "unchecked"}


def test_the_summary_counts_each_entry_once(workspace):
    unset = "override N: u32;\n" + kernel(size="N") + "@compute @workgroup_size(1) fn other() {}"
    files = {
        "kernels/bad.wgsl": kernel("typo") + "@compute @workgroup_size(1) fn other() {}",
        "kernels/unset.wgsl": unset,
        "src/a.js": f"{HOST}; l = `${{x}}{kernel()}`",
    }
    report = build(workspace, files, verbose=True)
    assert report.counts["unchecked"] == 1
    lines = format_summary(report, notes=True).splitlines()
    assert [line.split() for line in lines[:4]] == [
        ["failed", "bad.wgsl#main"],
        ["failed", "bad.wgsl#other"],
        ["unchecked", "unset.wgsl#main"],
        ["passed", "unset.wgsl#other"],
    ]
    assert lines[-1].startswith("failed: 1 entry passed, 2 failed, 3 unchecked (shaders in 1 file")
    assert format_findings(report, notes=True).count("note[unchecked]") == 2


@pytest.mark.parametrize("in_git", [False, True])
def test_what_is_reported_and_what_stays_quiet(workspace, in_git):
    reported = {
        "kernels/held.wgsl": "under 'unchecked'",
        "kernels/k.wgsl.in": "does not end in .wgsl",
        "elsewhere/k.WGSL": "outside the kernels folder",
        "templates/unused.wgsl.jinja": "no variant uses this template",
        "src/app.ts": "does not name its file",
    }
    quiet = ["kernels/old/k.wgsl", "vendor/a.js", "node_modules/x/a.js", "README.md", ".hid/a.js"]
    quiet += ["other/kernels/k.wgsl", "kernels/k.wgsl.bak", "templates/part.jinja"]
    if in_git:
        subprocess.run([needs.program("git", "git"), "init", "-q"], cwd=workspace.root, check=True)
        workspace.write(".gitignore", "built/\n")
        quiet.append("built/a.js")
    files = {name: HOST if name.endswith("s") else kernel() for name in [*reported, *quiet]}
    files |= {
        "wgslbuild.toml": 'ignore = ["old", "vendor/**"]\nunchecked = "held.wgsl"\n'
        'kernel.t.template = "t.wgsl.jinja"',
        "templates/t.wgsl.jinja": "{% include 'part.jinja' %}",
        "other/wgslbuild.toml": "",
        "program": b"\0\1" + kernel().encode(),
    }
    build(workspace, files, paths={"out": "an earlier out"})
    report = build(workspace, {}, strict=True)
    assert report.ok and report.counts["unchecked"] == len(reported)
    assert {name: reported.get(name, "?") in why for name, why in unchecked(report).items()} == (
        dict.fromkeys(reported, True)
    )


def test_a_build_that_checks_nothing_fails(workspace):
    files = {"wgslbuild.toml": 'strings = "a.js"', "a.js": f"k = `{kernel('${x}')}`"}
    for config in (files["wgslbuild.toml"], ""):
        report = build(workspace, files | {"wgslbuild.toml": config})
        assert (report.exit_status, list(unchecked(report))) == (2, ["a.js"])
        assert report.diagnostics[0].message.startswith("nothing was checked")
        assert "holes that the host fills (${x})" in format_findings(report)


class Watched(Disk):
    def __init__(self):
        self.seen = []

    def stat(self, path):
        self.seen.append(path)
        return super().stat(path)


@pytest.mark.parametrize("in_git", [False, True])
def test_the_next_build_sees_a_new_shader_anywhere(workspace, in_git):
    if in_git:
        subprocess.run([needs.program("git", "git"), "init", "-q"], cwd=workspace.root, check=True)
    (workspace.root / "empty/inner").mkdir(parents=True)
    build(workspace, {"kernels/k.wgsl": kernel(), "src/a.js": "", ".gitignore": "#"})
    for name, text, expected in [
        ("src/a.js", HOST, ["src/a.js"]),
        ("src/a.js", "", []),
        ("empty/inner/k.wgsl", kernel(), ["empty/inner/k.wgsl"]),
        (".gitignore", "empty", [] if in_git else ["empty/inner/k.wgsl"]),
    ]:
        assert list(unchecked(build(workspace, {name: text}))) == expected
    workspace.write("src/other.js", "no shader")
    with workspace.open() as opened:
        opened.update()
        assert opened.saved and "db" not in vars(opened)  # it was a no-op


def test_in_a_large_project_a_no_op_looks_at_the_newest_files(workspace, monkeypatch):
    monkeypatch.setattr(lookout, "_MOST_WATCHED", 2)
    monkeypatch.setattr(lookout, "_NEWEST_WATCHED", 2)
    files = {"kernels/k.wgsl": kernel(), "a.js": "", "b.js": "", "old.js": ""}
    for age, name in enumerate(files):
        workspace.write(name, files[name])
        os.utime(workspace.root / name, (1e9 - age, 1e9 - age))
    build(workspace, {})
    build(workspace, {}, disk := Watched())
    assert {os.path.basename(path) for path in disk.seen} & {*files} == {"a.js", "b.js"}
    report = build(workspace, {"old.js": HOST, "kernels/k.wgsl": kernel("2.0")})
    assert list(unchecked(report)) == ["old.js"]


@pytest.mark.parametrize("key", ["ignore", "unchecked"])
def test_a_named_source_is_built_whatever_ignore_says(workspace, key):
    config = f'{key} = ["b*"]\nkernel.b = {{ source = "b.wgsl", dialect = "ggml", params.N = 1 }}'
    files = {"wgslbuild.toml": config, "kernels/a.wgsl": kernel()}
    (absent,) = build(workspace, files).diagnostics
    assert "kernels/b.wgsl, which is not a kernel file" in absent.message
    report = build(workspace, {"kernels/b.wgsl": kernel("typo", size="N")})
    assert [(d.code, d.file) for d in report.diagnostics] == [("wgsl", "kernels/b.wgsl")]
    assert unchecked(report) == {}


def test_a_warning_that_files_share_is_printed_once(workspace):
    shared = {
        f"kernels/k{n}.wgsl": "override N: u32;\n" + kernel(f"{n}.0", size="N") for n in "123"
    }
    errors = {f"kernels/e{n}.wgsl": kernel(f"{n} + typo") for n in "12"}
    report = build(workspace, shared | errors)
    text = format_findings(report)
    assert (text.count("warning[override]"), text.count("error[wgsl]")) == (1, 2)
    assert "here, and 2 more: kernels/k2.wgsl:1, kernels/k3.wgsl:1" in text
    assert len(report.diagnostics) == 5  # an editor or a CI service marks each file


@pytest.mark.parametrize(
    ("use", "message"),
    [("| pick(at=0)", "no filter named 'pick'"), ("is big(**{})", "no test named 'big'")],
)
def test_an_unknown_filter_in_a_branch_is_named(workspace, use, message):
    files = {
        "wgslbuild.toml": 'kernel.k.template = "k.jinja"',
        "templates/k.jinja": f"{{% if true %}}\n{{{{ 1 {use} }}}}{{% endif %}}{kernel()}",
    }
    (error,) = build(workspace, files).diagnostics
    assert (error.message, error.line) == (f"there is {message}", 2)
