"""Builds of doppler-gpu's kernels from the command line, against the naive loop."""

import itertools
import os
import shutil
import sys
import time
from collections.abc import Callable
from pathlib import Path

from timing import build, paired, print_row, timed

ENTRIES = 296
MANY_CORES = 8
DAWN = "--engine", "dawn"
NOTHING = {"validated": 0, "written": 0}
# Long enough for a file's times to vouch for its content, as between two builds by hand.
SETTLE_SECONDS = 0.1


class Corpus:
    """A scratch project with a copy of the kernels and the registry."""

    def __init__(self, package: Path, root: Path) -> None:
        self.root = root
        self.kernels = root / "kernels"
        self.registry = root / "registry.json"
        shutil.copytree(package / "src/gpu/kernels", self.kernels)
        shutil.copy(package / "src/config/kernels/registry.json", self.registry)
        self._edits = itertools.count()

    def naive(self) -> float:
        script = Path(__file__).with_name("naive.py")
        run = timed([sys.executable, script, self.kernels, self.registry])
        assert int(run.out) == ENTRIES
        return run.seconds

    def build(self, *flags: str, **expect: int) -> float:
        return build(self.root, "--registry", self.registry, *flags, expect=expect).seconds

    def cold(self, *flags: str) -> float:
        self._remove("out", "digests", ".wgslbuild")
        return self.build(*flags, validated=ENTRIES)

    def no_op(self, *flags: str) -> float:
        return self.build(*flags, **NOTHING)

    def add_packages(self, repository: Path) -> None:
        """With its operators, and as a git repository, whose state their provenance records."""
        for manifest in repository.glob("kernels/*/manifest.json"):
            shutil.copytree(manifest.parent, self.kernels / manifest.parent.name)
        shutil.copytree(repository / "templates/ops", self.root / "templates/ops")
        author = "-c", "user.name=bench", "-c", "user.email=bench@example.com"
        for command in (("init",), ("add", "."), (*author, "commit", "--no-gpg-sign", "-m", "all")):
            timed(["git", *command], self.root)

    def one_edit(self, *flags: str) -> float:
        with open(self.kernels / "gelu.wgsl", "a", encoding="utf-8") as stream:
            stream.write(f"// edit {next(self._edits)}\n")
        return self.build(*flags, validated=1)

    def fresh_checkout(self) -> float:
        """As in CI: every file is new, nothing is in out/, and the cache has been restored."""
        self._remove("out")
        for path in self.root.rglob("*"):
            os.utime(path)
        return self.build(validated=0)

    def _remove(self, *folders: str) -> None:
        for folder in folders:
            shutil.rmtree(self.root / folder, ignore_errors=True)


def measure_packages(corpus: Corpus, repository: Path, runs: int) -> None:
    corpus.add_packages(repository)
    corpus.build(*DAWN, packages=4)
    time.sleep(SETTLE_SECONDS)
    result = paired(lambda: corpus.no_op(*DAWN), corpus.naive, runs)
    print_row("no-op with packages in git, --engine dawn", result, 0.05)


def measure(corpus: Corpus, runs: int) -> None:
    def row(
        label: str, work: Callable[[], float], target: float, goal: float | None = None
    ) -> None:
        print_row(label, paired(work, corpus.naive, runs), target, goal)

    row("cold build, --engine dawn", lambda: corpus.cold(*DAWN), 0.85, 0.6)
    row("one edited kernel, --engine dawn", lambda: corpus.one_edit(*DAWN), 0.3, 0.15)
    row("cold build, default engines", corpus.cold, 1.4, 1.0)
    row("one edited kernel, default engines", corpus.one_edit, 0.5, 0.25)
    time.sleep(SETTLE_SECONDS)
    corpus.build()
    row("no-op, default engines", corpus.no_op, 0.05)
    corpus.cold()  # only a first build stores its outputs
    row("fresh checkout, warm cache, default engines", corpus.fresh_checkout, 0.3)


def measure_many_cores(corpus: Corpus, cores: int, runs: int) -> None:
    label = f"cold build on {cores} cores"
    if cores < MANY_CORES:
        print(f"cold build on {MANY_CORES} cores or more: skipped, as this machine has {cores}")
        return
    result = paired(lambda: corpus.cold(*DAWN), corpus.naive, runs)
    print_row(f"{label}, --engine dawn", result, 0.6, 0.35)
    print_row(f"{label}, default engines", paired(corpus.cold, corpus.naive, runs), 1.4, 1.0)
