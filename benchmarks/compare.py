"""The build benchmarks again, with another checkout of wgslbuild as the baseline."""

import shutil
import time
from collections.abc import Callable
from pathlib import Path

import package_plan
import scale
from corpus import DAWN, SETTLE_SECONDS, Corpus
from shared_cache import time_shared_cache
from timing import INSTALL, Paired, build, paired, print_row, using
from watch_latency import measure_watch

MOST = 1.1
SAVES = 300


def measure(other: Path, doppler: Path, shared: Path, scratch: Path, runs: int) -> None:
    """`other` has a .venv. Both installs build its operators, which the newer one can read."""
    installs = INSTALL.get(), other / ".venv/bin"

    def row(
        label: str, work: Callable[[int], float], count: int = runs, most: float = MOST
    ) -> None:
        print_row(label, paired(lambda: on(0, work), lambda: on(1, work), count), most)

    def on(side: int, work: Callable[[int], float]) -> float:
        with using(installs[side]):
            return work(side)

    def operators(_: int) -> float:
        shutil.rmtree(root := scratch / "operators", ignore_errors=True)
        for folder in ("kernels", "templates"):
            shutil.copytree(other / folder, root / folder)
        shutil.copy(other / "wgslbuild.toml", root)
        return build(root, "--engine", "dawn", expect={"packages": 4}).seconds

    corpora = [Corpus(doppler, scratch / f"doppler{side}") for side in (0, 1)]
    row("cold build, --engine dawn", lambda side: corpora[side].cold(*DAWN))
    row("one edited kernel, --engine dawn", lambda side: corpora[side].one_edit(*DAWN))
    row("cold build, default engines", lambda side: corpora[side].cold())
    row("one edited kernel, default engines", lambda side: corpora[side].one_edit())
    for side in (0, 1):
        on(side, lambda side: corpora[side].build())
    time.sleep(SETTLE_SECONDS)
    row("no-op, default engines", lambda side: corpora[side].no_op())
    for side in (0, 1):
        on(side, lambda side: corpora[side].cold())
    row("fresh checkout, warm cache", lambda side: corpora[side].fresh_checkout())
    sources = corpora[0].kernels, corpora[0].registry
    row("warm shared cache, --engine all", lambda _: time_shared_cache(*sources, 3, 0).warm, 5)
    watched = []
    for install, corpus in zip(installs, corpora, strict=True):
        with using(install):
            watched.append(measure_watch(corpus.kernels, corpus.registry, SAVES))
    ours, theirs = watched
    for label, name in (("median", "median"), ("95th percentile", "p95")):
        pair = getattr(ours, name), getattr(theirs, name)
        print_row(f"watch: save to verdict, {label}", Paired(*pair, pair[0] / pair[1]), MOST)
    if plan := package_plan.planner(shared, scratch):
        row("package plan, the published GRU", lambda _: plan())
    row("10,000 variants, cold", lambda _: scale.cold_variants(scratch, 10_000).seconds, 3)
    for side in (0, 1):
        on(side, lambda side: scale.write_files(scratch / f"files{side}"))
    row("no-op on 10,000 files", lambda side: scale.no_op(scratch / f"files{side}"))
    row("the baseline's four operators, cold, --engine dawn", operators, 3, 0.7)
