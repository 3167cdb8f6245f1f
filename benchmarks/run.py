"""Time wgslbuild beside its baselines, in paired runs. docs/performance.md gives the method."""

import argparse
import compileall
import platform
import sys
import tempfile
from pathlib import Path

import corpus
import scale
from timing import print_head

from wgslbuild.engines.engine import usable_cores

REPOSITORY = Path(__file__).resolve().parent.parent
GROUPS = ("corpus", "scale")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=GROUPS, help="a group (repeatable)")
    parser.add_argument("--runs", type=int, default=9, help="pairs for each row (default: 9)")
    args = parser.parse_args()
    groups = args.only or GROUPS

    sys.path.append(str(REPOSITORY / "tests"))
    import needs

    # As an installed copy would be, like the baseline's libraries.
    compileall.compile_dir(REPOSITORY / "src", quiet=1)
    print(f"Python {platform.python_version()}, {platform.machine()}, {usable_cores()} cores")
    print_head()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        doppler = corpus.Corpus(needs.doppler(), scratch / "doppler")
        if "corpus" in groups:
            corpus.measure(doppler, args.runs)
        if "scale" in groups:
            scale.measure(scratch, args.runs)


if __name__ == "__main__":
    main()
