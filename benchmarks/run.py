"""Time wgslbuild beside its baselines, in paired runs. docs/performance.md gives the method."""

import argparse
import compileall
import os
import platform
import statistics
import sys
import tempfile
import textwrap
from pathlib import Path

import compare
import corpus
import editor_latency
import llama_cpp
import package_plan
import scale
from shared_cache import time_shared_cache
from timing import Paired, print_head, print_row, two_cores
from watch_latency import measure_watch

from wgslbuild.building.engines.engine import usable_cores

REPOSITORY = Path(__file__).resolve().parent.parent
GROUPS = ("corpus", "cores", "watch", "lsp", "cache", "plan", "dialects", "scale")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=GROUPS, help="a group (repeatable)")
    parser.add_argument("--runs", type=int, default=9, help="pairs for each row (default: 9)")
    parser.add_argument(
        "--against", type=Path, metavar="CHECKOUT", help="compare with another checkout's .venv"
    )
    args = parser.parse_args()
    groups = args.only or GROUPS

    sys.path.append(str(REPOSITORY / "tests"))
    import needs

    # As in CI. With its cache filled, the driver's compiler would seem to cost nothing.
    os.environ["MESA_SHADER_CACHE_DISABLE"] = "true"
    # As an installed copy would be, like the baseline's libraries.
    compileall.compile_dir(REPOSITORY / "src", quiet=1)
    print(f"Python {platform.python_version()}, {platform.machine()}, {usable_cores()} cores")
    print("Rows that name no number of cores run on two, where the system can arrange that.")
    print_head()
    if "cores" in groups and not args.against:
        with tempfile.TemporaryDirectory() as folder:
            doppler = corpus.Corpus(needs.doppler(), Path(folder))
            corpus.measure_many_cores(doppler, usable_cores(), args.runs)
    with tempfile.TemporaryDirectory() as folder, two_cores():
        scratch = Path(folder)
        if args.against:
            compileall.compile_dir(args.against / "src", quiet=1)
            compare.measure(
                args.against.resolve(), needs.doppler(), needs.SHARED, scratch, args.runs
            )
            return
        doppler = corpus.Corpus(needs.doppler(), scratch / "doppler")
        if "corpus" in groups:
            corpus.measure(doppler, args.runs)
            with_packages = corpus.Corpus(needs.doppler(), scratch / "packages")
            corpus.measure_packages(with_packages, REPOSITORY, args.runs)
        if "watch" in groups:
            _watch(corpus.Corpus(needs.doppler(), scratch / "watched"), args.runs)
        if "lsp" in groups:
            editor_latency.measure(doppler, args.runs)
            if (variants := needs.SHARED / "dialects/llama.cpp.json").exists():
                shaders = needs.llama_cpp_shaders()
                editor_latency.measure_shared_include(shaders, variants, scratch / "editor", 3)
        if "cache" in groups:
            uncached, warm = time_shared_cache(doppler.kernels, doppler.registry)
            result = Paired(warm, uncached, warm / uncached)
            print_row("warm shared cache against none, --engine all", result, 0.25)
        if "plan" in groups:
            package_plan.measure(needs.SHARED, scratch, doppler.naive, args.runs)
        if "dialects" in groups:
            llama_cpp.measure(needs.llama_cpp_shaders(), needs.SHARED, scratch, args.runs)
        if "scale" in groups:
            scale.measure(scratch, args.runs)


def _watch(doppler: corpus.Corpus, runs: int) -> None:
    baselines = [doppler.naive() for _ in range(runs)]
    figures = measure_watch(doppler.kernels, doppler.registry)
    naive = statistics.median([*baselines, *(doppler.naive() for _ in range(runs))])
    for label, seconds, target in (
        ("watch: save to verdict, median", figures.median, 0.03),
        ("watch: save to verdict, 95th percentile", figures.p95, 0.15),
    ):
        print_row(label, Paired(seconds, naive, seconds / naive), target)
    print(textwrap.indent(figures.describe(), "  "))


if __name__ == "__main__":
    main()
