"""What a build does again, what it does not, and that it always equals a clean one."""

import os
import random
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from support.workspace import Workspace, kernel, tree
from wgslbuild.inputs.db.disk import Disk
from wgslbuild.inputs.db.trace import FILE

CONFIG = '[kernel.t]\ntemplate = "t.wgsl.jinja"\nmatrix = { n = [1, 2, 3] }\n'
# Past the tick within which a file's times cannot vouch for it.
SETTLE_SECONDS = 0.12


@pytest.fixture
def built(workspace):
    workspace.write("kernels/a.wgsl", kernel("7.0"))
    workspace.write("templates/t.wgsl.jinja", '{% include "part.jinja" %}')
    workspace.write("templates/part.jinja", kernel("{{ n }}.0"))
    workspace.write("wgslbuild.toml", CONFIG)
    assert workspace.build().counts["validated"] == 4
    time.sleep(SETTLE_SECONDS)
    assert work(workspace.build()) == (0, 0, 0)
    return workspace


def work(result):
    return tuple(result.counts[name] for name in ("rendered", "validated", "written"))


def modules_imported(workspace, *arguments):
    command = [sys.executable, "-X", "importtime", "-m", "wgslbuild", *arguments]
    done = subprocess.run(command, cwd=workspace.root, capture_output=True, text=True, check=True)
    return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}


def test_a_no_op_starts_no_engine_and_imports_no_jinja(built):
    assert {"jinja2", "subprocess"} <= modules_imported(built, "--cache", "cold")
    assert not {"jinja2", "subprocess"} & modules_imported(built, "--cache", "cold", "-j", "1")
    assert not {"argparse", "json"} & modules_imported(built, "--cache", "cold", "-j", "1")


def test_a_replayed_no_op_says_what_a_full_one_says(built):
    built.write("kernels/a.wgsl", kernel(size=512))
    for flags in (["--json"], ["--explain"], ["--strict"]):
        built.run(*flags)
        replayed = built.run(*flags)
        shutil.rmtree(built.root / ".wgslbuild/wgslbuild-records")
        assert replayed == built.run(*flags)


def test_a_template_edit_validates_only_variants_whose_text_changed(built):
    built.write("templates/part.jinja", kernel("{{ 20 if n == 2 else n }}.0"))
    result = built.build("--explain")
    assert work(result)[:2] == (3, 1)
    reasons = {(each["step"], each["subject"]): each["reason"] for each in result.report["explain"]}
    assert reasons["render", "t_1.wgsl"] == "'part.jinja' changed"
    assert reasons["validate:dawn", "t_2.wgsl"] == "WGSL changed"
    assert ("validate:dawn", "t_1.wgsl") not in reasons


def test_undoing_an_edit_or_renaming_a_file_validates_nothing(built):
    built.write("templates/part.jinja", kernel("{{ n }}.5"))
    built.build()
    built.write("templates/part.jinja", kernel("{{ n }}.0"))
    os.rename(built.root / "kernels/a.wgsl", built.root / "kernels/b.wgsl")
    assert work(built.build())[:2] == (0, 0)


@pytest.mark.parametrize("name", ["kernels/a.wgsl", "templates/part.jinja", "out/wgsl/a.wgsl"])
def test_an_edit_that_keeps_size_and_mtime_is_seen(built, name):
    path = built.root / name
    before = path.stat()
    with open(path, "r+b") as stream:
        stream.write(path.read_bytes().replace(b"(64)", b"(32)"))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert built.build().counts["written"] > 0
    assert built.outputs() == built.clean_outputs()


def test_outputs_are_restored_and_others_left_untouched(built):
    good = built.outputs()
    stamps = {name: (built.root / name).stat().st_mtime_ns for name in good}
    built.write("out/manifest.json", "edited")
    os.remove(built.root / "digests/wgslbuild.lock")
    assert work(built.build()) == (0, 0, 2)
    assert built.outputs() == good
    touched = {name for name in good if (built.root / name).stat().st_mtime_ns != stamps[name]}
    assert touched == {"out/manifest.json", "digests/wgslbuild.lock"}


@pytest.mark.parametrize("absolute", [False, True])
def test_a_fresh_checkout_with_the_cache_gets_the_right_outputs(built, tmp_path, absolute):
    flags = ["--kernels", built.root / "kernels"] if absolute else []
    built.build(*flags)
    copy = Workspace(tmp_path / "checkout")
    shutil.copytree(built.root, copy.root, dirs_exist_ok=True, ignore=shutil.ignore_patterns("out"))
    built.write("kernels/a.wgsl", kernel("8.0"))
    imported = modules_imported(copy, "--engine", "dawn", *flags)
    assert ("wgslbuild.building.workspace.build" in imported) == absolute
    assert copy.read("out/wgsl/a.wgsl") == kernel("8.0" if absolute else "7.0")
    assert copy.outputs() == copy.clean_outputs(*flags)


def test_every_setting_of_a_unit_is_in_its_results_key(built):
    built.write("kernels/a.wgsl", kernel(size=512))
    table = CONFIG + '[kernel.a]\nsource = "a.wgsl"\n'
    for setting, errors in (
        ("", set()),
        ('targets = ["webgpu-default"]', {"limit"}),
        ("params.n = 1", {"config"}),
        ("", set()),
    ):
        built.write("wgslbuild.toml", table + setting)
        assert {d["code"] for d in built.build().diagnostics if d["severity"] == "error"} == errors


def test_one_edit_examines_one_kernel(workspace, monkeypatch):
    from wgslbuild.building.workspace import preparing

    def build():
        examined.clear()
        with workspace.open() as opened:
            assert opened.build().report.ok
        return examined

    for number in range(20):
        workspace.write(f"kernels/k{number}.wgsl", kernel(f"{number}.0"))
    examined, examine = [], preparing.examine
    monkeypatch.setattr(
        preparing, "examine", lambda db, unit: examined.append(unit.name) or examine(db, unit)
    )
    assert (len(build()), len(build())) == (20, 0)
    workspace.write("kernels/k3.wgsl", kernel("3.5"))
    assert build() == ["k3.wgsl"]
    workspace.write("kernels/k4.wgsl", kernel("4.5"))
    assert build() == ["k3.wgsl", "k4.wgsl"]  # too little had changed for the record to be saved
    assert build() == []
    assert workspace.outputs() == workspace.clean_outputs()


class NotingDisk(Disk):
    """Notes the kernels that are read, and can save one just before it is."""

    def __init__(self):
        self.kernels, self.saves = [], {}

    def read(self, path):
        if path.endswith(".wgsl") and os.path.basename(os.path.dirname(path)) == "kernels":
            self.kernels.append(name := os.path.basename(path))
            if name in self.saves:
                Path(path).write_text(self.saves.pop(name))
        return super().read(path)


@pytest.fixture
def twenty(workspace):
    """Kernels of which two are the same, so that every build needs the text of `k0` for a note."""
    for number in range(20):
        workspace.write(f"kernels/k{number}.wgsl", kernel(f"{max(number, 1)}.0"))
    time.sleep(SETTLE_SECONDS)
    with workspace.open() as opened:
        assert [note.code for note in opened.update().notes] == ["duplicate"]
    return workspace


def test_one_edit_reads_only_the_kernels_that_it_needs(twenty):
    with twenty.open(disk := NotingDisk()) as opened:
        twenty.write("kernels/k3.wgsl", kernel("3.5"))
        assert opened.update().counts["validated"] == 1
        assert set(disk.kernels) == {"k0.wgsl", "k3.wgsl"}
        twenty.write("kernels/k4.wgsl", kernel("4.5"))
        assert opened.update().counts["validated"] == 1
        assert len([name for name in opened.db.files.contents() if ".wgsl" in name]) == 20
    assert twenty.outputs() == twenty.clean_outputs()


def test_a_save_between_trusting_a_kernel_and_reading_it_is_not_lost(twenty):
    twenty.write("kernels/k3.wgsl", kernel("3.5"))
    with twenty.open(disk := NotingDisk()) as opened:
        disk.saves["k0.wgsl"] = kernel("0.5")
        assert opened.update().ok
    assert not disk.saves
    with twenty.open() as opened:
        assert opened.update().counts["validated"] == 1
    assert twenty.outputs() == twenty.clean_outputs()


def test_a_watcher_sees_a_save_that_was_first_read_after_the_build(twenty):
    twenty.write("kernels/k3.wgsl", kernel("3.5"))
    with twenty.open() as opened:
        assert opened.update().ok
        files = opened.db.files
        twenty.write("kernels/k9.wgsl", kernel("oops"))
        assert b"oops" in files.contents()["kernels/k9.wgsl"]
        assert [name for name, _ in files.trace.changes(FILE)] == ["kernels/k9.wgsl"]
        assert not opened.build().report.ok


def test_an_absent_include_is_a_dependency(built):
    built.write("templates/t.wgsl.jinja", '{% include ["new.jinja", "part.jinja"] %}')
    built.build()
    built.write("templates/new.jinja", kernel("{{ n }}.25"))
    assert work(built.build())[:2] == (3, 3)


def test_a_link_is_followed_and_its_target_watched(built):
    target = built.write("elsewhere/real.wgsl", kernel("8.0"))
    (built.root / "kernels/link.wgsl").symlink_to(target)
    (built.root / "kernels/loop").symlink_to(built.root / "kernels")
    assert built.build().counts["entries"] == 5
    target.write_text(kernel("9.0"))
    built.build()
    assert built.read("out/wgsl/link.wgsl") == kernel("9.0")


def test_a_failure_is_replayed_without_an_engine(built):
    built.write("kernels/a.wgsl", kernel("nope"))
    first, second = built.build(), built.build("-j", "1")
    assert (second.status, second.diagnostics, work(second)) == (1, first.diagnostics, (0, 0, 0))


DAMAGE = {
    "emptied": lambda data: b"",
    "truncated": lambda data: data[: len(data) // 2],
    "garbage": lambda data: random.Random(1).randbytes(len(data)),
    "edited": lambda data: data.replace(b"data[id.x] = 2.0", b"data[id.x] = 6.0"),
    "flipped": lambda data: bytes(byte ^ (i % 509 == 300) for i, byte in enumerate(data)),
}


@pytest.mark.parametrize("damage", DAMAGE)
def test_a_damaged_cache_costs_only_time(built, damage):
    good = built.outputs()
    for name, data in tree(built.root / ".wgslbuild").items():
        built.write(f".wgslbuild/{name}", DAMAGE[damage](data))
    shutil.rmtree(built.root / "out")
    result = built.build()
    assert (result.status, result.diagnostics, built.outputs()) == (0, [], good)
    assert result.counts["rendered"] > 0
    built.build("-j", "1")
    assert work(built.build("-j", "2")) == (0, 0, 0)


def test_a_cache_that_cannot_be_made_costs_only_time(built):
    built.write("blocked", "a file where the cache would be")
    result = built.build("--cache", "blocked/cache")
    assert (result.status, result.counts["validated"]) == (0, 4)


def test_the_cache_keeps_itself_out_of_git(built):
    assert built.read(".wgslbuild/.gitignore") == "*\n"


def test_a_cache_in_a_folder_of_the_users_leaves_their_files_alone(built):
    mine = built.write("builds/20240131", "the user's")
    assert built.build("--cache", ".").status == 0
    assert built.run("cache", "gc", "--cache", ".", "--max-megabytes", "0").status == 0
    assert mine.exists() and not (built.root / ".gitignore").exists()


def test_a_warm_workspace_follows_a_kernels_folder_that_moves(workspace):
    workspace.write("kernels/gpu/a.wgsl", kernel())
    with workspace.open() as warm:
        assert warm.build().report.ok
        workspace.write("wgslbuild.toml", '[paths]\nkernels = "kernels/gpu"\n')
        assert warm.build().report.ok
    assert workspace.outputs() == workspace.clean_outputs()


def test_the_cache_keeps_to_its_limit_and_can_be_emptied(built):
    def stats(*arguments):
        return built.run("cache", *arguments, "--json").report["cache"]

    assert stats("stats")["steps"]["validate:dawn"]["entries"] == 4
    built.write("wgslbuild.toml", CONFIG + "[cache]\nmax_megabytes = 1\n")
    for filler in "abc":
        built.write("templates/part.jinja", f"// {filler * 100_000}\n" + kernel("{{ n }}.0"))
        built.build()
        assert sum(map(len, tree(built.root / ".wgslbuild").values())) <= 2**20
    assert built.build("-j", "1").counts["rendered"] == 0  # the newest were kept
    assert stats("gc", "--max-megabytes", "0")["entries"] == 0
    assert built.build("-j", "1").counts["validated"] == 4


class Editor:
    """Random edits, renames and deletions, some of which break the project for a while."""

    NAMES = ("a.wgsl", "b.wgsl", "d/a.wgsl", "d/e/é f.wgsl", "x.wgsl", "x.wgsl/y.wgsl")

    def __init__(self, workspace, seed):
        self.workspace, self.random = workspace, random.Random(seed)

    def act(self):
        actions = (self.edit, self.edit, self.rename, self.delete, self.retemplate)
        actions += (self.reconfigure, self.spoil_output, self.drop_cache)
        try:
            self.random.choice(actions)()
        except OSError:  # such as a file where a folder is wanted
            self.act()

    def path(self):
        return self.workspace.root / "kernels" / self.random.choice(self.NAMES)

    def edit(self):
        value = self.random.choice(["1.0", "2.0", "3.0", "4.0", "5.0", "6.0", "nope"])
        self.workspace.write(self.path(), kernel(value, self.random.choice(["main", "side"])))

    def rename(self):
        os.renames(self.path(), self.path())

    def delete(self):
        path = self.path()
        shutil.rmtree(path) if path.is_dir() else os.remove(path)

    def retemplate(self):
        value = self.random.choice(["{{ n }}.0", "{{ n % 2 }}.0", "{{ n }}.5"])
        name = self.random.choice(["part.jinja", "first.jinja"])
        if name == "first.jinja" and self.random.random() < 0.4:
            os.remove(self.workspace.root / "templates" / name)
        else:
            self.workspace.write(f"templates/{name}", kernel(value))

    def reconfigure(self):
        values = self.random.sample(range(5), self.random.randint(1, 3))
        output = self.random.choice(["t{n}.wgsl", "gen/{n}/t.wgsl"])
        config = CONFIG.replace("[1, 2, 3]", str(values)) + f'output = "{output}"\n'
        self.workspace.write("wgslbuild.toml", config)

    def spoil_output(self):
        names = [name for name in self.workspace.outputs() if "/." not in name]
        path = self.workspace.root / self.random.choice(names)
        path.write_text("spoilt") if self.random.random() < 0.5 else os.remove(path)

    def drop_cache(self):
        shutil.rmtree(self.workspace.root / ".wgslbuild")


@pytest.mark.parametrize("seed", range(4))
def test_after_any_edits_an_incremental_build_equals_a_clean_one(built, seed):
    built.write("templates/t.wgsl.jinja", '{% include ["first.jinja", "part.jinja"] %}')
    editor, compared = Editor(built, seed), 0
    for _ in range(10):
        for _ in range(editor.random.randint(1, 3)):
            editor.act()
        before, result = built.outputs(), built.build()
        if result.status:
            assert built.outputs() == before
            for found in result.diagnostics:
                built.write(found["file"], kernel())
        else:
            assert built.outputs() == built.clean_outputs()
            compared += 1
    assert compared >= 5
