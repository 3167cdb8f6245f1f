"""After any edits, of any kind of input, an incremental build equals a clean one."""

import contextlib
import json
import os
import random
import shutil
import subprocess

import pytest

import needs
import wgslbuild
from support.hub_packages import SHADER, case, manifest, write_package
from support.workspace import Workspace, kernel
from wgslbuild.base import refs
from wgslbuild.inputs.db import query, tool, trace
from wgslbuild.inputs.db.disk import ABSENT, Disk

BUILDS = 14


class HandSetClock(Disk):
    """The real files, with the times of a clock that moves only when the test says so."""

    def __init__(self):
        self.time = 10**18 + 1
        self._stamped = {}

    def now(self):
        return self.time

    def stat(self, path):
        real = super().stat(path)
        if real == ABSENT:
            return real
        if self._stamped.get(path, (None,))[0] != real:
            self._stamped[path] = real, self.time
        time = self._stamped[path][1]
        return real[0], time, time, *real[3:]


def forget_the_tool():
    tool._install = None
    for function in (tool.code_hash, tool._source_files):
        function.cache_clear()


class History:
    """A project with every kind of input, and random things that happen to it."""

    def __init__(self, root, seed, monkeypatch):
        self.project, self.random = Workspace(root / "project"), random.Random(seed)
        self.clock, self.monkeypatch, self.warm = HandSetClock(), monkeypatch, None
        self.tool = Workspace(root / "tool")
        monkeypatch.setattr("wgslbuild.building.workspace.Disk", lambda: self.clock)
        monkeypatch.setattr(tool, "SOURCE_FOLDER", str(self.tool.root))
        self.upgrade()
        write = self.project.write
        write(".gitignore", "out\n.wgslbuild\n")
        write("kernels/a.wgsl", kernel())
        write("templates/t.jinja", '{% include ["first.jinja", "part.jinja"] %}')
        write("templates/part.jinja", kernel("{{ n }}.0"))
        write("elsewhere/pass.jinja", SHADER)
        write("elsewhere/linked.wgsl", kernel("8.0"))
        write_package(self.project.root / "kernels/p")
        for action in (self.edit_registry, self.edit_pins, self.configure):
            action()

    def act(self):
        actions = (self.edit_kernel, self.edit_kernel, self.edit_template, self.edit_package)
        actions += (self.relink, self.edit_registry, self.edit_pins, self.configure, self.use_git)
        self.random.choice((*actions, self.spoil_output, self.upgrade, self.wait))()

    def wait(self):
        self.clock.time += 10**10

    def upgrade(self):
        """Another release of the tool, which writes something else."""
        version = f"1.0.{self.random.randrange(1000)}"
        self.tool.write("refs.py", version)
        self.monkeypatch.setattr(refs, "REF_VERSION", version)
        forget_the_tool()
        self.close()

    def edit_kernel(self):
        """In place and mostly to the same size, which only the times can give away."""
        name = self.random.choice(["kernels/a.wgsl", "kernels/a.wgsl", "elsewhere/linked.wgsl"])
        value = self.random.choice(["1.0", "2.0", "3.0", "4.0", "5.0", "6.0", "bad"])
        self.project.write(name, kernel(value, size=self.random.choice([16, 64])))

    def edit_template(self):
        name = self.random.choice(["templates/part.jinja", "templates/first.jinja"])
        self.project.write(name, kernel(self.random.choice(["{{ n }}.0", "{{ n }}.5"])))
        if "first" in name and self.random.random() < 0.4:
            os.remove(self.project.root / name)

    def edit_package(self):
        name, content = self.random.choice(
            [
                ("double.wgsl.jinja", SHADER.replace("+", self.random.choice("+-*"))),
                (
                    "manifest.json",
                    manifest(tunables={"WG": {"default": self.random.choice([16, 64])}}),
                ),
                ("test.json", {"cases": [case(dtype=self.random.choice(["int32", "float16"]))]}),
                ("bench.json", {"cases": [case(self.random.choice("ab"), "float16")]}),
            ]
        )
        self.project.write(f"kernels/p/{name}", content if "jinja" in name else json.dumps(content))

    def relink(self):
        """A link and a copy have the same content, and a package allows only the copy."""
        name, target = self.random.choice(
            [("kernels/p/double.wgsl.jinja", "pass.jinja"), ("kernels/b.wgsl", "linked.wgsl")]
        )
        path, target = self.project.root / name, self.project.root / "elsewhere" / target
        was_link = path.is_symlink()
        path.unlink(missing_ok=True)
        if was_link:
            shutil.copy(target, path)
        else:
            path.symlink_to(os.path.relpath(target, path.parent))

    def edit_registry(self):
        variants = {
            name: {"wgsl": f"{name}.wgsl", "workgroup": [self.random.choice([16, 64]), 1, 1]}
            for name in ("a", "t_1")
        }
        self.project.write(
            "registry.json", json.dumps({"operations": {"op": {"variants": variants}}})
        )

    def edit_pins(self):
        digest = refs.entry_digest(kernel(f"{self.random.randint(1, 2)}.0"), "main")
        name = self.random.choice(["digests/pins.json", "models/pins.json"])
        self.project.write(name, json.dumps({"kernel": "a.wgsl", "digest": digest}))

    def configure(self):
        pick = self.random.choice
        limits = {"maxComputeInvocationsPerWorkgroup": pick([32, 64, 99, 99])}
        self.project.write("phone.json", json.dumps({"features": [], "limits": limits}))
        lines = ['pins = ["**/pins.json"]', pick(['targets = ["phone"]', ""])]
        lines += [
            pick(['paths.registry = "registry.json"', ""]),
            'profile.phone.file = "phone.json"',
        ]
        lines += [f'kernel.t = {{ template = "t.jinja", matrix.n = [1, {pick([2, 3])}] }}']
        self.project.write("wgslbuild.toml", "\n".join(lines))

    def use_git(self):
        git = [needs.program("git", "git"), "-c", "user.name=T", "-c", "user.email=t@example.test"]
        for arguments in (["init"], ["add", "-A"], ["commit", "--allow-empty", "-m", "next"]):
            subprocess.run(
                [*git, *arguments], cwd=self.project.root, check=True, capture_output=True
            )

    def spoil_output(self):
        if names := [name for name in self.project.outputs() if name.startswith("out/wgsl/")]:
            self.project.write(self.random.choice(names), "spoilt")

    def build(self):
        if self.random.random() < 0.5:
            return wgslbuild.build(self.project.root, engine="dawn")
        self.warm = self.warm or self.project.open()
        return self.warm.build().report

    def compare_with_a_clean_build(self):
        before, report = self.project.outputs(), self.build()
        clean = Workspace(self.project.root.with_name("clean"))
        shutil.rmtree(clean.root)
        skipped = shutil.ignore_patterns("out", ".wgslbuild")
        shutil.copytree(self.project.root, clean.root, symlinks=True, ignore=skipped)
        with clean.open(disk=Disk()) as fresh:
            expected = fresh.build().report
        assert (report.diagnostics, report.notes) == (expected.diagnostics, expected.notes)
        assert self.project.outputs() == (clean.outputs() if expected.ok else before)
        return report

    def play(self):
        passed = 0
        for _ in range(BUILDS):
            report = self.compare_with_a_clean_build()
            passed += report.ok
            if not report.ok:
                self.mend()
            for _ in range(self.random.randint(1, 3)):
                self.act()
        return passed

    def mend(self):
        self.project.write("kernels/a.wgsl", kernel(size=16))
        self.project.write("elsewhere/linked.wgsl", kernel("8.0", size=16))
        (self.project.root / "kernels/p/double.wgsl.jinja").unlink()
        self.project.write("kernels/p/double.wgsl.jinja", SHADER)
        self.configure()

    def close(self):
        if self.warm:
            self.warm.__exit__()
        self.warm = None


@pytest.fixture
def history(tmp_path, monkeypatch):
    with contextlib.ExitStack() as stack:
        stack.callback(forget_the_tool)
        yield lambda seed: stack.enter_context(
            contextlib.closing(History(tmp_path, seed, monkeypatch))
        )


@pytest.mark.parametrize("seed", range(4))
def test_after_any_history_an_incremental_build_equals_a_clean_one(history, seed):
    assert history(seed).play() >= BUILDS // 3


def test_the_property_fails_if_a_fresh_time_is_trusted(history, monkeypatch):
    monkeypatch.setattr(trace, "is_settled", lambda *_: True)
    with pytest.raises(AssertionError):
        history(0).play()


def test_the_property_fails_without_the_tools_hash(history, monkeypatch):
    for module in (query, tool):
        monkeypatch.setattr(module, "tool_hash", lambda: "")
    with pytest.raises(AssertionError):
        history(0).play()
